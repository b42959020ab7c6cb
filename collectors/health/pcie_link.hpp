// The width of a device's PCIe link. A card that sits badly in its slot works, but over fewer lanes.
#pragma once

#include "agent/base/text.hpp"
#include "collectors/health/inspection.hpp"

namespace nodeward::health {

// For a directory in /sys/bus/pci/devices. Empty where the kernel does not know, as for a virtual function.
inline std::optional<double> link_lanes(Inspection& node, const std::string& directory) {
  const auto lanes = parse_number(node.read(directory + "/current_link_width"));
  return lanes >= 1 && lanes <= 32 ? lanes : std::nullopt;
}

}  // namespace nodeward::health
