#include "agent/placement/snapshot.hpp"

#include <algorithm>

namespace nodeward::placement {

std::optional<double> Level::for_scheduling(const config::Resource& resource) const {
  if (!measured || reserved == 0) return measured;
  const double value = resource.increasing ? *measured + reserved : std::max(0.0, *measured - reserved);
  return resource.name == "ut" ? std::min(value, 1.0) : value;
}

std::optional<std::size_t> unit_at(const Snapshot& snapshot, const Host& host, std::size_t level) {
  std::optional<std::size_t> unit = host.unit;
  while (unit && snapshot.units[*unit].level < level) unit = snapshot.units[*unit].parent;
  return unit && snapshot.units[*unit].level == level ? unit : std::nullopt;
}

}  // namespace nodeward::placement
