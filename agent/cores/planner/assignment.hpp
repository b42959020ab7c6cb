// Hands a pool's units to the tasks, a task at a time and without going back.
//
// With no exclusive scope and no memory limit this succeeds whenever anything can. Otherwise it may miss
// an arrangement that search.hpp finds.
#pragma once

#include <optional>

#include "agent/cores/planner/unit_pool.hpp"

namespace nodeward::planner {

struct AssignmentStyle {
  bool balanced = false;     // each task goes to the NUMA domain that has fewest, not to the first with room
  bool whole_tasks = false;  // fail rather than let a task straddle domains
};

std::optional<UnitsByTask> assign_in_turn(const UnitPool& pool, const Demand& demand, AssignmentStyle style);

}  // namespace nodeward::planner
