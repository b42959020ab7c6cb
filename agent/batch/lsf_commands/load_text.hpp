// Load indices as LSF prints them.
#pragma once

#include "agent/batch/lsf_commands/layout.hpp"
#include "agent/lsf/config/resource.hpp"

namespace nodeward::lsf_commands {

// "-" for an unknown value. One too long for `width` is given with an exponent.
std::string index_text(std::size_t resource, std::optional<double> value, int width);
std::string size_text(std::optional<double> mb, double largest_in_mb);

// The positions of the site's load indices for which each host has a value of its own.
std::vector<std::size_t> external_indices(const protocol::ClusterView& cluster);

// The blocks of `bhosts -l`.
std::string scheduling_load_rows(const protocol::ClusterView& cluster, const protocol::HostView& host);
std::string threshold_rows(const protocol::ClusterView& cluster, const protocol::HostView& host);

// -s: the shared resources, as measured or as left for scheduling.
std::string pool_table(const protocol::ClusterView& cluster, const std::vector<std::string>& names,
                       bool for_scheduling);

// With its operands as the hosts to describe, unless they are `not_hosts`.
Result<protocol::ClusterView> describe(const Arguments& arguments, const Environment& environment,
                                       bool not_hosts = false);

Result<protocol::ClusterView> describe_without_hosts(const Environment& environment);

}  // namespace nodeward::lsf_commands
