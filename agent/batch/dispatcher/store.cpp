#include "agent/batch/dispatcher/store.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

// Each record is one of the types of records.hpp and protocol/job.hpp, as protocol/codec.hpp encodes it.
constexpr auto kSchema = std::to_array<const char*>({
    "CREATE TABLE registry (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE submissions (number INTEGER PRIMARY KEY, record BLOB NOT NULL, payload BLOB NOT NULL)",
    "CREATE TABLE jobs (number INTEGER, element INTEGER, record BLOB NOT NULL, PRIMARY KEY (number, "
    "element)) "
    "WITHOUT ROWID",
    "CREATE TABLE hosts (name BLOB PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
});

// With exclusive locking the log needs no shared memory, so a home on NFS will do.
constexpr auto kSettings = std::to_array<const char*>({
    "PRAGMA locking_mode = EXCLUSIVE",
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA journal_size_limit = 8388608",
});

}  // namespace

Result<JobStore> JobStore::open(const std::string& path) {
  // The file is created here, because SQLite would make it readable by all and it holds users' environments.
  // SQLite's log copies the mode.
  if (!Fd{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)})
    return fail_errno("cannot open {}", printable(path));
  JobStore store;
  store.path_ = path;
  sqlite3* database = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  store.database_.reset(database, sqlite3_close_v2);
  if (status != SQLITE_OK) return store.failure();
  for (const char* setting : kSettings) NW_TRY(store.run(setting));

  const std::string version = join(NW_TRY(store.run("PRAGMA user_version")), "");
  if (version == std::to_string(kSchemaVersion)) return store;
  if (version != "0") {
    return fail("{} has schema version {}, and this release reads version {}; run a newer nodewardd",
                printable(path), version, kSchemaVersion);
  }
  NW_TRY(store.run("BEGIN"));
  for (const char* table : kSchema) NW_TRY(store.run(table));
  NW_TRY(store.run(formatted("PRAGMA user_version = {}", kSchemaVersion)));
  NW_TRY(store.run("COMMIT"));
  return store;
}

Error JobStore::failure() const {
  const bool is_full = sqlite3_errcode(database_.get()) == SQLITE_FULL;
  const int code = is_full ? ENOSPC : sqlite3_system_errno(database_.get());
  const bool blames_system = is_full || (sqlite3_errcode(database_.get()) == SQLITE_IOERR && code != 0);
  return Error{blames_system ? std::strerror(code) : sqlite3_errmsg(database_.get()), code}.within(
      printable(path_));
}

Result<std::vector<std::string>> JobStore::run(const std::string& sql, const std::vector<Value>& values) {
  std::shared_ptr<sqlite3_stmt>& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
      return failure();
    kept.reset(prepared, sqlite3_finalize);
  }
  sqlite3_stmt* const statement = kept.get();
  int position = 0;
  for (const Value& value : values) {
    if (const auto* blob = std::get_if<Blob>(&value)) {
      sqlite3_bind_blob64(statement, ++position, blob->bytes.data(), blob->bytes.size(), SQLITE_STATIC);
    } else {
      sqlite3_bind_int64(statement, ++position, std::get<std::int64_t>(value));
    }
  }
  Result<std::vector<std::string>> rows = std::vector<std::string>{};
  int status = 0;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, 0));
    rows->emplace_back(bytes, bytes + sqlite3_column_bytes(statement, 0));
  }
  if (status != SQLITE_DONE) rows = failure();
  sqlite3_reset(statement);
  return rows;
}

template <typename T>
Result<std::vector<T>> JobStore::read_all(const std::string& sql, const std::vector<Value>& values) {
  std::vector<T> records;
  for (const std::string& row : NW_TRY(run(sql, values))) {
    Result<T> record = protocol::decode<T>(row);
    if (!record) return fail("{} is damaged: a row of `{}` cannot be read", printable(path_), sql);
    records.push_back(std::move(*record));
  }
  return records;
}

Result<Records> JobStore::load() {
  Records records;
  for (ClusterRecord& only : NW_TRY(read_all<ClusterRecord>("SELECT record FROM registry")))
    records.cluster_record = std::move(only);
  records.submissions =
      NW_TRY(read_all<protocol::Submission>("SELECT record FROM submissions ORDER BY number"));
  records.jobs = NW_TRY(read_all<Job>("SELECT record FROM jobs"));
  records.hosts = NW_TRY(read_all<HostRecord>("SELECT record FROM hosts"));
  records.events = NW_TRY(read_all<protocol::GateEvent>("SELECT record FROM events ORDER BY id"));
  return records;
}

Result<protocol::Payload> JobStore::payload_of(std::int64_t number) {
  auto found =
      NW_TRY(read_all<protocol::Payload>("SELECT payload FROM submissions WHERE number = ?", {number}));
  if (found.empty()) return fail("{} has lost job {}", printable(path_), number);
  return std::move(found.front());
}

Result<> JobStore::write(const Records& changes, const std::vector<protocol::Payload>& payloads) {
  const auto blob = [](const auto& record) { return Blob{protocol::encode(record)}; };
  NW_TRY(run("BEGIN"));
  if (changes.cluster_record)
    NW_TRY(run("REPLACE INTO registry VALUES (1, ?)", {blob(*changes.cluster_record)}));
  for (std::size_t at = 0; at < changes.submissions.size(); ++at) {
    const protocol::Submission& submission = changes.submissions[at];
    NW_TRY(run("INSERT INTO submissions VALUES (?, ?, ?)",
               {submission.number, blob(submission), blob(payloads.at(at))}));
  }
  for (const Job& job : changes.jobs)
    NW_TRY(run("REPLACE INTO jobs VALUES (?, ?, ?)", {job.id.number, job.id.index, blob(job)}));
  for (const std::int64_t number : changes.cleaned_jobs) {
    NW_TRY(run("DELETE FROM jobs WHERE number = ?", {number}));
    NW_TRY(run("DELETE FROM submissions WHERE number = ?", {number}));
  }
  for (const std::string& name : changes.dropped_hosts)
    NW_TRY(run("DELETE FROM hosts WHERE name = ?", {Blob{name}}));
  for (const HostRecord& host : changes.hosts)
    NW_TRY(run("REPLACE INTO hosts VALUES (?, ?)", {Blob{host.name}, blob(host)}));
  for (const protocol::GateEvent& event : changes.events) {
    NW_TRY(run("INSERT INTO events (record) VALUES (?)", {blob(event)}));
    NW_TRY(run("DELETE FROM events WHERE id <= last_insert_rowid() - ?", {std::int64_t{kGateEventsKept}}));
  }
  NW_TRY(run("COMMIT"));
  return Ok{};
}

Result<> JobStore::commit(const Records& changes, const std::vector<protocol::Payload>& payloads) {
  Result<> written = write(changes, payloads);
  if (!written && sqlite3_get_autocommit(database_.get()) == 0) static_cast<void>(run("ROLLBACK"));
  return written;
}

}  // namespace nodeward::dispatcher
