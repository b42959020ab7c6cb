// Decides by exhaustive search whether a demand fits a pool.
//
// With exclusive scopes that is bin covering, which is NP-hard. Counting bounds and symmetry settle real
// machines in a few steps; a budget of work bounds the rest.
#pragma once

#include <cstddef>
#include <optional>

#include "agent/cores/planner/assignment.hpp"
#include "agent/cores/planner/problem.hpp"

namespace nodeward::affinity {

// Some tens of milliseconds.
struct Budget {
  std::size_t work_left = 3'000'000;

  [[nodiscard]] bool is_spent() const { return work_left == 0; }
  bool spend(std::size_t work) { return (work_left -= std::min(work, work_left)) > 0; }
};

// assign_in_turn() where that succeeds, else the search. Empty with budget left means that nothing fits.
std::optional<Assignment> assign(const Pool& pool, const Demand& demand, Style style, Budget& budget);

// The first zone of the problem that its demand fits. Without pack(LEVEL=1) the whole pool is one zone.
std::optional<Pool> first_fitting_zone(const Problem& problem, Budget& budget);

}  // namespace nodeward::affinity
