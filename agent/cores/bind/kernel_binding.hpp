// The kernel's side of a binding: masks and memory policies, through libnuma.
#pragma once

#include <sys/types.h>

#include <optional>

#include "agent/cores/planner/planner.hpp"

namespace nodeward::bind {

// A thread's mask; 0 means the caller.
Result<IdSet> cpu_mask_of(pid_t thread);

// The nodes that the caller's cpuset allows. Empty where the kernel does not say.
std::optional<IdSet> allowed_nodes();

// The kernel silently removes the forbidden part of a set, so both of these read the result back.
Result<> bind_cpus(const IdSet& cpus, pid_t thread = 0);
Result<> bind_memory(resreq::MemoryPolicy policy, const IdSet& nodes);

}  // namespace nodeward::bind
