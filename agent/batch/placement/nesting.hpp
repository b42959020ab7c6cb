// pref=compact over units inside units: few at every level, coarsest first, before any tie-break.
//
// Given the units of one level, the best finer units are easy to find. Which coarse units to give is a hard
// problem, so sets of the least size are tried: all of them where there are few, else within a budget.
#pragma once

#include "agent/batch/placement/policies.hpp"
#include "agent/batch/placement/snapshot.hpp"

namespace nodeward::placement {

struct UnitChoice {
  Portions portions;
  std::vector<std::int64_t> cost;  // lower is better, from the left
};

// `finest` are in configuration order, and their ids are positions in Snapshot::units. The limits apply at
// `level`.
UnitChoice compact_nested(const Snapshot& snapshot, std::span<const Room> finest, std::int64_t wanted,
                          std::size_t level, Limits limits);

// The coarsest unit round `unit`, or itself, that is not above `level`.
std::size_t enclosing_unit(const Snapshot& snapshot, std::size_t unit, std::size_t level);

}  // namespace nodeward::placement
