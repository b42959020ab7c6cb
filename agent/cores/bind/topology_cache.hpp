// Discovery takes up to seconds on a large machine, so each user does it once per boot and keeps the result.
#pragma once

#include <span>
#include <string_view>

#include "agent/cores/bind/shared_directory.hpp"
#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

// This machine, through the caller's own cache file in one of `directories`. With no usable cache it is
// discovered. Of the ranks of one `launch`, one does that and the others wait. No launch waits for another.
Result<planner::Machine> this_machine(std::span<const SharedDirectory> directories, std::string_view boot_id,
                                      std::string_view launch);

}  // namespace nodeward::bind
