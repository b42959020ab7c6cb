// The accounts that a node keeps: DIRECTORY/UID/JOB@START, one small file for each run.
//
// Only the daemon may write there. An access control list lets each user, and the administrators, read that
// user's folder. So a user can neither change a record nor make it grow.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "agent/base/warn.hpp"
#include "collectors/accounts/record.hpp"

namespace nodeward::accounts {

class AccountStore {
 public:
  static constexpr std::chrono::seconds kKeptFor = std::chrono::days{14};
  static constexpr std::size_t kMaxRecords = 8192;  // 64 MiB at most

  explicit AccountStore(std::string directory, std::size_t max_records = kMaxRecords)
      : directory_(std::move(directory)), max_records_(max_records) {}

  [[nodiscard]] const std::string& directory() const { return directory_; }
  void set_administrators(std::vector<uid_t> users);

  // When the store is full, the user with the most records loses their oldest. So a flood costs others
  // nothing.
  Result<> save(const Account& account);
  // Deletes the old records, and counts the rest.
  void expire();

  struct Query {
    std::optional<uid_t> user;  // empty: all that the caller may read
    std::string job;            // empty: all; an array's number gives its elements
    std::size_t most = SIZE_MAX;
  };
  // The latest first. `warn` is told of each record that cannot be read.
  [[nodiscard]] std::vector<Account> find(const Query& query, const Warn& warn) const;

 private:
  Result<> open_folder(uid_t user);
  void make_room();

  std::string directory_;
  std::size_t max_records_;
  std::vector<uid_t> administrators_;
  std::set<uid_t> opened_;
  std::map<std::string, std::size_t> counts_;  // by folder
};

}  // namespace nodeward::accounts
