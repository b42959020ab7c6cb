// How each scheduler marks the processes of a job. Pure.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/base/result.hpp"

namespace nodeward::jobs {

struct ProcessJob {
  std::string id;      // such as 812[3]; empty: none, or the cgroup does not tell
  std::string cgroup;  // the job's own, below the root of cgroup v2; empty: it has none
};

// From the text of /proc/PID/cgroup.
ProcessJob job_in_cgroups(std::string_view cgroups);
// Empty if the variables name none.
std::string job_in_variables(const Environment& environment);
// The slots that the variables give the job on this host. 0 if they do not tell.
int slots_in_variables(const Environment& environment, std::string_view host);

// For what a user has typed: 812, or 812[3].
Result<> check_job_id(std::string_view id);
// Whether `id` is the wanted job, or an element of the wanted array.
bool is_job(std::string_view id, std::string_view wanted);

// Whatever started such a daemon, its children begin afresh.
bool is_schedulers_daemon(std::string_view process_name);

}  // namespace nodeward::jobs
