// How much memory this process can have before it is killed or refused more.
#pragma once

#include <cstdint>

namespace nodeward::service {

// The least of the machine's memory, the resource limits, and the limits of the cgroups above the process.
std::int64_t memory_cap_bytes();

}  // namespace nodeward::service
