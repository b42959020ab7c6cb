// What LSF tells a job about its place on this host. Pure.
#pragma once

#include <optional>
#include <string_view>

#include "agent/base/environment.hpp"
#include "agent/cores/planner/planner.hpp"

namespace nodeward::bind {

// This host's name as the scheduler knows it. nodewardd tells its jobs, for it may run under another name.
inline constexpr std::string_view kHostVariable = "NODEWARD_HOST";
std::string scheduler_host_name(const Environment& environment);

// One line of $LSB_AFFINITY_HOSTFILE. It has no number for interleave, which the task inherits.
std::string affinity_file_line(std::string_view host, const planner::TaskPlan& task);

// This host's lines of $LSB_AFFINITY_HOSTFILE, in rank order. A line reads "host cpus [nodes policy]".
Result<planner::Plan> parse_affinity_file(std::string_view text, std::string_view host);

// Whether the job, of LSF or of Slurm, has slots on more than one host.
bool spans_hosts(const Environment& environment);

// From LSB_MCPU_HOSTS, else LSB_HOSTS. Empty if they do not name this host.
std::optional<int> slots_on_host(const Environment& environment, std::string_view host);

}  // namespace nodeward::bind
