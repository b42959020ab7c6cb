#include "agent/placement/snapshot.hpp"

#include <algorithm>

namespace nodeward::placement {

std::optional<double> Level::for_scheduling(const config::Resource& resource) const {
  if (!measured || reserved == 0) return measured;
  const double value = resource.increasing ? *measured + reserved : std::max(0.0, *measured - reserved);
  return resource.name == "ut" ? std::min(value, 1.0) : value;
}

}  // namespace nodeward::placement
