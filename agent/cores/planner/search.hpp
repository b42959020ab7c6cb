// Decides by exhaustive search whether a demand fits a pool.
//
// With exclusive scopes that is bin covering, which is NP-hard. Counting bounds and symmetry settle real
// machines in a few steps; a budget of work bounds the rest.
#pragma once

#include <cstddef>
#include <optional>

#include "agent/cores/planner/assignment.hpp"
#include "agent/cores/planner/unit_pool.hpp"

namespace nodeward::planner {

// Some tens of milliseconds.
struct SearchBudget {
  std::size_t work_left = 3'000'000;

  [[nodiscard]] bool is_spent() const { return work_left == 0; }
  bool spend(std::size_t work) { return (work_left -= std::min(work, work_left)) > 0; }
};

// assign_in_turn() where that succeeds, else the search. Empty with budget left means that nothing fits.
std::optional<UnitsByTask> assign(const UnitPool& pool, const Demand& demand, AssignmentStyle style,
                                  SearchBudget& budget);

// The first zone of the pool that the demand fits. Without pack(LEVEL=1) the whole pool is one zone.
std::optional<UnitPool> first_fitting_zone(const PlanningInput& input, SearchBudget& budget);

}  // namespace nodeward::planner
