#include "agent/batch/placement/snapshot.hpp"

#include <algorithm>

namespace nodeward::placement {

std::optional<double> ResourceLevel::for_scheduling(const config::Resource& resource) const {
  if (!measured || reserved == 0) return measured;
  const double value = resource.increasing ? *measured + reserved : std::max(0.0, *measured - reserved);
  return resource.name == "ut" ? std::min(value, 1.0) : value;
}

Snapshot outline_of(const config::Cluster& cluster) {
  Snapshot snapshot{.resources = cluster.resources,
                    .unit_types = cluster.unit_types,
                    .default_unit_level = cluster.default_unit_level,
                    .size_unit = cluster.parameters.size_unit.value_or('M'),
                    .reserves_per_task = cluster.parameters.reserves_per_task};
  for (const config::ComputeUnit& unit : cluster.units)
    snapshot.units.push_back({unit.name, unit.level, unit.parent});
  return snapshot;
}

std::optional<std::size_t> unit_at(const Snapshot& snapshot, const Host& host, std::size_t level) {
  std::optional<std::size_t> unit = host.unit;
  while (unit && snapshot.units[*unit].level < level) unit = snapshot.units[*unit].parent;
  return unit && snapshot.units[*unit].level == level ? unit : std::nullopt;
}

}  // namespace nodeward::placement
