#include "agent/batch/dispatcher/store.hpp"

#include <sys/stat.h>

#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/dependency.hpp"

namespace nodeward::dispatcher {
namespace {

using Blob = Database::Blob;

// Each record is one of the types of records.hpp and protocol/job.hpp, as protocol/codec.hpp encodes it.
constexpr auto kTables = std::to_array<const char*>({
    "CREATE TABLE registry (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE submissions (number INTEGER PRIMARY KEY, record BLOB NOT NULL, payload BLOB NOT NULL)",
    R"(CREATE TABLE jobs (number INTEGER, element INTEGER, record BLOB NOT NULL,
                          PRIMARY KEY (number, element)) WITHOUT ROWID)",
    "CREATE TABLE hosts (name BLOB PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "PRAGMA user_version = 1",
});

// A stored database of version 1 may lack these.
constexpr auto kAddedTables = std::to_array<const char*>({
    "CREATE TABLE IF NOT EXISTS conditions (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS commits (id INTEGER PRIMARY KEY, count INTEGER NOT NULL)",
});

constexpr auto kSettings = std::to_array<const char*>({
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    // A small log is soon written in place, which syncs faster and needs no new space.
    "PRAGMA wal_autocheckpoint = 256",
    "PRAGMA journal_size_limit = 2097152",
    // Debian's default would write every freed page into the log.
    "PRAGMA secure_delete = FAST",
    "PRAGMA temp_store = MEMORY",
});

template <typename T>
Blob blob(const T& record) {
  return {protocol::encode(record)};
}

}  // namespace

Result<JobStore> JobStore::open(const std::string& path) {
  CounterFile witness = NW_TRY(CounterFile::open(path + "-commits"));
  const std::int64_t witnessed = witness.value().value_or(0);
  if (witness.is_damaged())
    return Error{formatted("{0}-commits is damaged. If {0} is surely sound, remove only the damaged file",
                           printable(path)),
                 EBADMSG};
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 && errno != ENOENT) return fail_errno("{}", printable(path));
  // SQLite would delete the log of an empty database.
  if (status.st_size == 0 && witnessed > 0)
    return Error{formatted("{} is empty or gone, but it has held jobs or closed hosts", printable(path)),
                 EBADMSG};

  JobStore store{NW_TRY(Database::open(path)), std::move(witness)};
  Database& database = store.database_;
  // With exclusive locking the log needs no shared memory, so a home on NFS will do.
  NW_TRY(database.run("PRAGMA locking_mode = EXCLUSIVE"));
  if (status.st_size == 0) NW_TRY(database.run("PRAGMA auto_vacuum = INCREMENTAL"));
  for (const char* setting : kSettings) NW_TRY(database.run(setting));

  const std::int64_t version = NW_TRY(database.number("PRAGMA user_version"));
  if (version < 0 || version > kSchemaVersion) {
    return fail("{} has schema version {}, and this release reads up to version {}; run a newer nodewardd",
                printable(path), version, kSchemaVersion);
  }
  store.is_new_ = version == 0;
  NW_TRY(database.transact([&] { return store.create_schema(); }));
  store.commits_ = NW_TRY(database.number("SELECT count FROM commits"));
  if (store.commits_ < witnessed) {
    return Error{
        formatted("{} lacks its last {}: it is an old copy, or its -wal file is damaged or gone",
                  printable(path), counted(static_cast<std::size_t>(witnessed - store.commits_), "change")),
        EBADMSG};
  }
  store.is_unchecked_ = store.commits_ > 0 && !store.witness_.value();
  // The file gets its space now, while there is some.
  static_cast<void>(store.witness_.set(store.commits_));
  return store;
}

Result<> JobStore::create_schema() {
  if (is_new_) {
    for (const char* table : kTables) NW_TRY(database_.run(table));
  }
  for (const char* table : kAddedTables) NW_TRY(database_.run(table));
  return Ok{};
}

// A stored submission may have a whole copy of its condition, and no id of a shared one.
Result<> JobStore::share_conditions(std::vector<protocol::Submission>& submissions) {
  std::map<std::pair<uid_t, std::string>, std::int64_t> ids;
  for (protocol::Submission& submission : submissions) {
    if (submission.condition.empty() || submission.condition_id != 0) continue;
    const auto [known, is_new] =
        ids.try_emplace({submission.owner.account.uid, submission.condition}, submission.number);
    submission.condition_id = known->second;
    submission.condition.clear();
    if (is_new) NW_TRY(write({.conditions = {{submission.number, known->first.second}}}, {}));
    NW_TRY(database_.run("UPDATE submissions SET record = ? WHERE number = ?",
                         {blob(submission), submission.number}));
  }
  return Ok{};
}

template <typename T>
Result<std::vector<T>> JobStore::read_all(const std::string& sql, const Database::Values& values) {
  std::vector<T> records;
  NW_TRY(database_.run(sql, values, [&](std::string_view row) -> Result<> {
    Result<T> record = protocol::decode<T>(row);
    if (!record)
      return Error{formatted("{} is damaged: a row of `{}` cannot be read", printable(database_.path()), sql),
                   EBADMSG};
    records.push_back(std::move(*record));
    return Ok{};
  }));
  return records;
}

Result<Records> JobStore::load() {
  Records records;
  for (ClusterRecord& only : NW_TRY(read_all<ClusterRecord>("SELECT record FROM registry WHERE id = 1")))
    records.cluster_record = std::move(only);
  records.submissions =
      NW_TRY(read_all<protocol::Submission>("SELECT record FROM submissions ORDER BY number"));
  NW_TRY(database_.transact([&] { return share_conditions(records.submissions); }));
  // A stored submission may lack the size of its payload.
  auto next = records.submissions.begin();
  NW_TRY(database_.run("SELECT length(payload) FROM submissions ORDER BY number", {},
                       [&](std::string_view size) -> Result<> {
                         if (next != records.submissions.end())
                           (next++)->payload_bytes = parse_integer<std::size_t>(size).value_or(0);
                         return Ok{};
                       }));
  records.jobs = NW_TRY(read_all<Job>("SELECT record FROM jobs ORDER BY number, element"));
  // A submission is deleted before its jobs. These are left from a cleaning that was cut short.
  std::erase_if(records.jobs, [&](const Job& job) {
    if (std::ranges::binary_search(records.submissions, job.id.number, {}, &protocol::Submission::number))
      return false;
    if (to_delete_.empty() || to_delete_.back() != job.id.number) to_delete_.push_back(job.id.number);
    return true;
  });
  records.conditions = NW_TRY(read_all<ConditionRecord>("SELECT record FROM conditions"));
  records.hosts = NW_TRY(read_all<HostRecord>("SELECT record FROM hosts"));
  records.events = NW_TRY(read_all<protocol::GateEvent>("SELECT record FROM events ORDER BY id"));
  return records;
}

Result<protocol::Payload> JobStore::payload_of(std::int64_t number) {
  auto found =
      NW_TRY(read_all<protocol::Payload>("SELECT payload FROM submissions WHERE number = ?", {number}));
  if (found.empty()) return fail("{} has lost job {}", printable(database_.path()), number);
  return std::move(found.front());
}

Result<> JobStore::write(const Records& changes, const std::vector<protocol::Payload>& payloads) {
  if (changes.cluster_record)
    NW_TRY(database_.run("REPLACE INTO registry VALUES (1, ?)", {blob(*changes.cluster_record)}));
  for (std::size_t at = 0; at < changes.submissions.size(); ++at) {
    const protocol::Submission& submission = changes.submissions[at];
    NW_TRY(database_.run("INSERT INTO submissions VALUES (?, ?, ?)",
                         {submission.number, blob(submission), blob(payloads.at(at))}));
  }
  for (const Job& job : changes.jobs)
    NW_TRY(database_.run("REPLACE INTO jobs VALUES (?, ?, ?)", {job.id.number, job.id.index, blob(job)}));
  for (const ConditionRecord& condition : changes.conditions)
    NW_TRY(database_.run("REPLACE INTO conditions VALUES (?, ?)", {condition.id, blob(condition)}));
  for (const std::int64_t id : changes.dropped_conditions)
    NW_TRY(database_.run("DELETE FROM conditions WHERE id = ?", {id}));
  for (const std::string& name : changes.dropped_hosts)
    NW_TRY(database_.run("DELETE FROM hosts WHERE name = ?", {Blob{name}}));
  for (const HostRecord& host : changes.hosts)
    NW_TRY(database_.run("REPLACE INTO hosts VALUES (?, ?)", {Blob{host.name}, blob(host)}));
  for (const protocol::GateEvent& event : changes.events) {
    NW_TRY(database_.run("INSERT INTO events (record) VALUES (?)", {blob(event)}));
    NW_TRY(database_.run("DELETE FROM events WHERE id <= last_insert_rowid() - ?",
                         {std::int64_t{kGateEventsKept}}));
  }
  return Ok{};
}

Result<> JobStore::commit(const Records& changes, const std::vector<protocol::Payload>& payloads) {
  NW_TRY(database_.transact([&]() -> Result<> {
    NW_TRY(write(changes, payloads));
    return database_.run("REPLACE INTO commits VALUES (1, ?)", {commits_ + 1});
  }));
  // The witness may fall behind the database, but must never be ahead of it.
  static_cast<void>(witness_.set(++commits_));
  return Ok{};
}

}  // namespace nodeward::dispatcher
