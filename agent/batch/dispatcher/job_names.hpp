// Turns the job names in a dependency into numbers. Pure.
#pragma once

#include "agent/batch/dispatcher/jobs.hpp"

namespace nodeward::dispatcher {

// A dependency as its owner wrote it, with what is needed to tell whether it still means the same jobs.
struct ResolvedDependency {
  uid_t owner = 0;
  std::string text;
  std::vector<std::string> names;       // and patterns
  std::int64_t newest_job = 0;          // when that was last checked
  std::int64_t oldest_job = INT64_MAX;  // of those that it names
  std::int64_t condition_id = 0;        // 0: it was met for good
};

// A plain name means the owner's latest job of that name, and a name with `*` means all that match. Fills in
// `names`, `newest_job` and `oldest_job`.
Result<Condition> resolve(const Jobs& jobs, ResolvedDependency& dependency);

// False if a job that was submitted since could change the meaning. It looks only at those jobs, so a
// thousand jobs that wait for the same thousand cost no more than one.
bool is_still_valid(const Jobs& jobs, ResolvedDependency& dependency);

}  // namespace nodeward::dispatcher
