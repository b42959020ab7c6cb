// The job database, in SQLite. A commit is on the disk when it returns, whole or not at all.
#pragma once

#include <map>
#include <memory>

#include "agent/batch/dispatcher/records.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace nodeward::dispatcher {

inline constexpr int kSchemaVersion = 1;

class JobStore {
 public:
  static Result<JobStore> open(const std::string& path);

  Result<Records> load();
  // `payloads` are those of the new submissions, in their order.
  Result<> commit(const Records& changes, const std::vector<protocol::Payload>& payloads);
  Result<protocol::Payload> payload_of(std::int64_t number);

 private:
  struct Blob {
    std::string bytes;
  };
  using Value = std::variant<std::int64_t, Blob>;

  // Returns the first column of each row.
  Result<std::vector<std::string>> run(const std::string& sql, const std::vector<Value>& values = {});
  template <typename T>
  Result<std::vector<T>> read_all(const std::string& sql, const std::vector<Value>& values = {});
  Result<> write(const Records& changes, const std::vector<protocol::Payload>& payloads);
  [[nodiscard]] Error failure() const;

  std::string path_;
  std::shared_ptr<sqlite3> database_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>> statements_;
};

}  // namespace nodeward::dispatcher
