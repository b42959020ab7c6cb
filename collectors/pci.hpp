// Which PCI devices are GPUs that compute.
#pragma once

#include <string>

#include "agent/base/files.hpp"

namespace nodeward::collectors {

struct PciIds {
  unsigned device_class = 0;  // with its subclass, such as 0x0302
  unsigned vendor = 0;
  unsigned device = 0;
};

inline constexpr unsigned kNvidia = 0x10de;
inline constexpr unsigned kAmd = 0x1002;
inline constexpr unsigned kIntel = 0x8086;

// Neither the class nor the vendor tells by itself: a BMC has a display, and an NVSwitch is NVIDIA's.
bool is_gpu(const PciIds& ids);
// For a directory in /sys/bus/pci/devices.
bool is_gpu_at(const std::string& directory,
               const std::function<std::string(const std::string& path)>& read = read_attribute);

}  // namespace nodeward::collectors
