// distribute=pack: the part of a pool that keeps a job closest together.
#pragma once

#include "agent/cores/planner/unit_pool.hpp"

namespace nodeward::planner {

// The fewest NUMA domains; among those, ones in which no task straddles two; then, greedily, few sockets
// and few L3 caches. The demand must fit `pool`, and fits what is returned.
UnitPool pack(const UnitPool& pool, const Demand& demand);

}  // namespace nodeward::planner
