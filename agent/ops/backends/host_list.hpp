// Lists of hosts as people and Slurm write them: "n[1-4,7],m1 m2". Pure.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::backends {

Result<std::vector<std::string>> expand_hosts(std::string_view list);

// The reverse: "n[01-04,07],m1", in the order of the names.
std::string compress_hosts(std::span<const std::string> hosts);

// A host group, a compute unit, or what Slurm has in their place.
struct HostGroup {
  std::string name;
  std::string unit_type;  // empty for a host group
  std::vector<std::string> hosts;
};
using HostGroups = std::vector<HostGroup>;

struct Selection {
  std::vector<std::string> hosts;  // in the list's order, and each once
  HostGroups groups;               // those that it names
};

// The `known` hosts that the list means. It may also hold wildcards, `all`, ~exclusions and groups. A name
// that means no host is an error. `ask_for_groups` is called only for a name that is no host's.
Result<Selection> select_hosts(std::string_view list, std::span<const std::string> known,
                               const std::function<Result<HostGroups>()>& ask_for_groups = {});

// The groups that --max-per-group counts in, with only the selected hosts.
HostGroups racks_among(const HostGroups& all, const Selection& selection);

}  // namespace nodeward::backends
