// How each scheduler marks the processes of a job. Pure.
#pragma once

#include "agent/base/environment.hpp"

namespace nodeward::jobs {

struct ProcessJob {
  std::string id;      // such as 812[3]; empty: none, or the cgroup does not tell
  std::string cgroup;  // the job's own, below the root of cgroup v2; empty: it has none
};

// From the text of /proc/PID/cgroup.
ProcessJob job_in_cgroups(std::string_view cgroups);
// Empty if the variables name none.
std::string job_in_variables(const Environment& environment);
// Whatever started such a daemon, its children begin afresh.
bool is_schedulers_daemon(std::string_view process_name);

}  // namespace nodeward::jobs
