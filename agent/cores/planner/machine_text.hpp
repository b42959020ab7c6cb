// A machine as text, for the topology cache and for an agent's report to its dispatcher. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::planner {

// `stamp` describes the machine's present state; a text with another stamp is stale.
std::string encode_machine(const Machine& machine, std::string_view stamp);
// Empty for a stale, cut or damaged text.
std::optional<Machine> decode_machine(std::string_view text, std::string_view stamp);

}  // namespace nodeward::planner
