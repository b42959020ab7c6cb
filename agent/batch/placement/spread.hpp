// How a placed job lies over the compute units of one level.
#pragma once

#include <cstdint>
#include <span>

#include "agent/batch/placement/place.hpp"

namespace nodeward::placement {

struct Spread {
  std::vector<int> slots;  // the job's, for each of Snapshot::units; 0 at other levels
  // A host that is in no unit of the level counts as a unit of its own.
  int units = 0;
  std::int64_t pairs = 0;           // of the job's tasks, one for each slot
  std::int64_t crossing_pairs = 0;  // those whose two tasks are in different units
};

Spread spread_of(const Snapshot& snapshot, std::span<const HostShare> shares, std::size_t level);

}  // namespace nodeward::placement
