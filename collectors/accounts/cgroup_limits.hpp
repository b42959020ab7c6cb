// The limits that a process's cgroups, v1 or v2, put on it. They may be set on any level above it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace nodeward::accounts {

// The folders of its cgroup for that controller, and of those above it. Its own comes first.
std::vector<std::string> cgroup_folders(const std::string& root, pid_t process, std::string_view controller);

struct CpuQuota {
  double cpus = 0;
  double times_held_back = 0;  // so far
};
// The tightest.
std::optional<CpuQuota> read_cpu_quota(const std::string& root, pid_t process);

// In MB, if the cgroup that has the limit is nearly full.
std::optional<double> read_reached_memory_limit(const std::string& root, pid_t process);

}  // namespace nodeward::accounts
