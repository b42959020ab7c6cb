// The job database, in SQLite. A commit is on the disk when it returns, whole or not at all.
#pragma once

#include <deque>

#include "agent/base/counter_file.hpp"
#include "agent/batch/dispatcher/database.hpp"
#include "agent/batch/dispatcher/records.hpp"
#include "agent/batch/dispatcher/step.hpp"

namespace nodeward::dispatcher {

inline constexpr int kSchemaVersion = 1;

class JobStore {
 public:
  // Refuses a database that has lost commits, because it would run their jobs again. Damage has the code
  // EBADMSG, here and in load().
  static Result<JobStore> open(const std::string& path);
  [[nodiscard]] bool is_new() const { return is_new_; }
  // The count of commits was gone, so lost commits would not have been noticed.
  [[nodiscard]] bool is_unchecked() const { return is_unchecked_; }

  Result<Records> load();
  // `payloads` are those of the new submissions, in their order.
  Result<> commit(const Records& changes, const std::vector<protocol::Payload>& payloads);
  Result<protocol::Payload> payload_of(std::int64_t number);

  // The jobs are deleted by later calls of tidy().
  void forget(const std::vector<std::int64_t>& numbers);
  [[nodiscard]] bool needs_tidying() const { return !to_delete_.empty() || may_shrink_; }
  // Deletes some jobs, or gives some space back. Each call is a small transaction.
  Result<> tidy(const HasTime& has_time);

 private:
  JobStore(Database database, CounterFile witness)
      : database_(std::move(database)), witness_(std::move(witness)) {}

  Result<> create_schema();
  Result<> share_conditions(std::vector<protocol::Submission>& submissions);
  template <typename T>
  Result<std::vector<T>> read_all(const std::string& sql, const Database::Values& values = {});
  Result<> write(const Records& changes, const std::vector<protocol::Payload>& payloads);
  Result<> delete_some(const HasTime& has_time);
  Result<> shrink_some(const HasTime& has_time);

  static constexpr int kMaxPagesInAStep = 128;

  Database database_;
  CounterFile witness_;  // the count of commits, kept outside the database too
  std::int64_t commits_ = 0;
  bool is_new_ = false;
  bool is_unchecked_ = false;
  std::deque<std::int64_t> to_delete_;
  bool may_shrink_ = true;
  bool is_shrinking_ = false;
  int pages_in_a_step_ = kMaxPagesInAStep;  // fewer while the disk is full
};

}  // namespace nodeward::dispatcher
