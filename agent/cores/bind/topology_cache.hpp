// Discovery takes up to seconds on a large machine, so each user does it once per boot and keeps the result.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

// This machine, through the caller's own cache file in `directory`. With no usable cache it is discovered.
Result<planner::Machine> this_machine(int directory, std::string_view boot_id);

}  // namespace nodeward::bind
