// Lists of hosts as people and Slurm write them: "n[1-4,7],m1 m2". Pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::backends {

Result<std::vector<std::string>> expand_hosts(std::string_view list);

// The `known` hosts that the list means, in its order and each once. It may also hold wildcards, `all` and
// ~exclusions. A name that means no host is an error.
Result<std::vector<std::string>> select_hosts(std::string_view list, std::span<const std::string> known);

}  // namespace nodeward::backends
