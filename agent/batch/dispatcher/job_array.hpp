// A submission with its jobs: one, or an array's.
#pragma once

#include <array>
#include <map>
#include <set>

#include "agent/batch/dispatcher/records.hpp"

namespace nodeward::dispatcher {

struct JobArray {
  enum class Wait { nothing, for_time, for_jobs, for_ever };

  protocol::Submission submission;
  std::map<int, Job> jobs;
  std::array<std::size_t, 4> tally{};  // by state
  // The exit codes of the jobs that have exited, so that a condition need not look at each job.
  std::set<std::optional<int>> exit_codes;
  Time last_finish;
  std::size_t held_count = 0;       // among the pending
  std::size_t suspended_count = 0;  // among the started
  Wait wait = Wait::nothing;
  std::map<int, Wait> element_waits;  // under a dependency with [*], of the elements that still wait
  std::string request_class;

  [[nodiscard]] std::size_t count(Job::State state) const {
    return tally.at(static_cast<std::size_t>(state));
  }
  [[nodiscard]] Wait wait_of(int index) const {
    const auto own = element_waits.find(index);
    return own == element_waits.end() ? wait : own->second;
  }
  [[nodiscard]] bool is_finished() const {
    return count(Job::State::pending) + count(Job::State::started) == 0;
  }
};

using JobArrays = std::map<std::int64_t, JobArray>;

}  // namespace nodeward::dispatcher
