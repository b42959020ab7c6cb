// Which jobs a command means. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Goes through the jobs that match, in the order of their ids. The jobs may change between its steps, and
// jobs that are submitted meanwhile are left out.
class JobScan {
 public:
  // It begins with the job that follows `after`.
  static Result<JobScan> start(const Core& core, const protocol::Caller& caller, protocol::JobFilter filter,
                               const JobId& after = {});
  // Returns true at the end of the jobs, or when `visit` has returned false.
  bool advance(const Core& core, const std::function<bool(const Job&)>& visit, const HasTime& has_time);
  // Goes through the matching jobs of this one array again.
  void restart_at_only(std::int64_t number) {
    last_seen_ = {number, -1};
    last_number_ = number;
  }

 private:
  [[nodiscard]] const JobArray* next_array(const Core& core) const;
  [[nodiscard]] const Job* next_job(const JobArray& array) const;
  [[nodiscard]] bool matches(const Core& core, const Job& job, const protocol::JobSpec& spec) const;

  protocol::Caller caller_;
  protocol::JobFilter filter_;  // with its ids sorted
  std::set<std::string> hosts_;
  JobId last_seen_;
  std::int64_t last_number_ = 0;
};

// The positions of the hosts that a list names.
Result<std::vector<std::size_t>> hosts_named(const Core& core, std::string_view list);

}  // namespace nodeward::dispatcher
