#include "agent/batch/placement/spread.hpp"

namespace nodeward::placement {

Spread spread_of(const Snapshot& snapshot, std::span<const HostShare> shares, std::size_t level) {
  Spread spread{.slots = std::vector<int>(snapshot.units.size())};
  std::int64_t earlier = 0;
  for (const HostShare& share : shares) {
    const auto unit = unit_at(snapshot, snapshot.hosts[share.host], level);
    const int neighbours = unit ? std::exchange(spread.slots[*unit], spread.slots[*unit] + share.slots) : 0;
    if (neighbours == 0) ++spread.units;
    spread.crossing_pairs += share.slots * (earlier - neighbours);
    earlier += share.slots;
  }
  spread.pairs = earlier * (earlier - 1) / 2;
  return spread;
}

}  // namespace nodeward::placement
