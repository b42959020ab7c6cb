// The RAID and mirror volumes of the device mapper, which LVM uses. /sys does not show their state.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::health {

// The count of members that have failed, for a device such as dm-3 of this machine. It is -1 for a device
// that is no array. Only root may ask.
Result<int> count_failed_members(const std::string& device);

// The same for one target and its status line, as `dmsetup status` prints them. Pure.
int count_failed_members(std::string_view target, std::string_view status);

}  // namespace nodeward::health
