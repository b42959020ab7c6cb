// One SQLite connection: statements in, rows or an error out.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "agent/base/fd.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace nodeward::dispatcher {

class Database {
 public:
  struct Blob {
    std::string bytes;
  };
  using Values = std::vector<std::variant<std::int64_t, Blob>>;

  static Result<Database> open(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  // Calls `on_row` with the first column of each row.
  Result<> run(const std::string& sql, const Values& values = {},
               const std::function<Result<>(std::string_view)>& on_row = {});
  // For a query with one number as its answer. 0 if it has no row.
  Result<std::int64_t> number(const std::string& sql);
  [[nodiscard]] int rows_changed() const;
  // All of `work` is stored, or none of it.
  Result<> transact(const std::function<Result<>()>& work);

 private:
  [[nodiscard]] Error failure() const;
  Result<> reserve_space();

  std::string path_;
  Fd file_;                          // closed after SQLite's own, because closing it drops SQLite's locks
  std::int64_t reserved_pages_ = 0;  // 0 until the first transaction, which must work on a full disk
  std::shared_ptr<sqlite3> database_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>> statements_;
};

}  // namespace nodeward::dispatcher
