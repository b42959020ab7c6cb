#include "agent/batch/dispatcher/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {

Result<Database> Database::open(const std::string& path) {
  // The file is created here, because SQLite would make it readable by all and it holds users' environments.
  // SQLite's log copies the mode.
  Database opened;
  opened.file_ = Fd{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (!opened.file_) return fail_errno("cannot open {}", printable(path));
  opened.path_ = path;
  sqlite3* database = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  opened.database_.reset(database, sqlite3_close_v2);
  if (status != SQLITE_OK) return opened.failure();
  return opened;
}

Error Database::failure() const {
  const int status = sqlite3_errcode(database_.get());
  const int code = status == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(database_.get());
  const bool blames_system =
      code != 0 && (status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN);
  const bool is_damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB;
  return Error{blames_system ? std::strerror(code) : sqlite3_errmsg(database_.get()),
               is_damaged ? EBADMSG : code}
      .within(printable(path_));
}

Result<> Database::run(const std::string& sql, const Values& values,
                       const std::function<Result<>(std::string_view)>& on_row) {
  std::shared_ptr<sqlite3_stmt>& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
      return failure();
    kept.reset(prepared, sqlite3_finalize);
  }
  sqlite3_stmt* const statement = kept.get();
  int position = 0;
  for (const auto& value : values) {
    if (const auto* blob = std::get_if<Blob>(&value)) {
      sqlite3_bind_blob64(statement, ++position, blob->bytes.data(), blob->bytes.size(), SQLITE_STATIC);
    } else {
      sqlite3_bind_int64(statement, ++position, std::get<std::int64_t>(value));
    }
  }
  Result<> outcome = Ok{};
  int status = 0;
  while (outcome && (status = sqlite3_step(statement)) == SQLITE_ROW) {
    const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, 0));
    if (on_row) outcome = on_row({bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, 0))});
  }
  if (outcome && status != SQLITE_DONE) outcome = failure();
  sqlite3_reset(statement);
  return outcome;
}

Result<std::int64_t> Database::number(const std::string& sql) {
  std::int64_t found = 0;
  NW_TRY(run(sql, {}, [&](std::string_view text) -> Result<> {
    found = parse_integer<std::int64_t>(text).value_or(0);
    return Ok{};
  }));
  return found;
}

int Database::rows_changed() const { return sqlite3_changes(database_.get()); }

// New pages lie in the log until a checkpoint. If the disk were full by then, the log could never be emptied,
// and nothing could be deleted to make room.
Result<> Database::reserve_space() {
  const std::int64_t pages = NW_TRY(number("PRAGMA page_count"));
  if (pages > reserved_pages_) {
    const std::int64_t page_bytes = NW_TRY(number("PRAGMA page_size"));
    if (::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, reserved_pages_ * page_bytes,
                    (pages - reserved_pages_) * page_bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT) && reserved_pages_ > 0)
      return fail_errno("{}", printable(path_));
  }
  reserved_pages_ = pages;
  return Ok{};
}

Result<> Database::transact(const std::function<Result<>()>& work) {
  // IMMEDIATE fails at once if SQLite has fallen back to opening a file read-only.
  Result<> outcome = run("BEGIN IMMEDIATE");
  if (outcome) outcome = work();
  if (outcome) outcome = reserve_space();
  if (outcome) outcome = run("COMMIT");
  if (outcome) return outcome;
  if (sqlite3_get_autocommit(database_.get()) == 0) static_cast<void>(run("ROLLBACK"));
  // On a full disk, this lets the next try use the space that the log already has.
  static_cast<void>(run("PRAGMA wal_checkpoint"));
  return outcome;
}

}  // namespace nodeward::dispatcher
