// One job's cgroup (version 2). It stays root's, so the job can neither leave it nor widen its cpuset.
#pragma once

#include <string>

#include "agent/cores/planner/planner.hpp"

namespace nodeward::runner {

Result<> write_control_file(const std::string& path, std::string_view value);

Result<> make_cgroup(const std::string& path, const planner::Plan& tasks,
                     std::optional<std::uint64_t> memory_limit_kb);
bool has_met_memory_limit(const std::string& path);
void kill_cgroup(const std::string& path);

}  // namespace nodeward::runner
