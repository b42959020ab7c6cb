// What lies below a block device, through partitions and stacked devices.
#pragma once

#include <string>

#include "collectors/mounts.hpp"

namespace nodeward::health {

enum class Backing {
  fixed,    // this node's own disks, or unknown
  movable,  // a stick, or an image on a loop device
  remote,   // other hosts may depend on the same server
  gone,
};

// For a device's name, as in /sys/class/block.
Backing backing_of(const std::string& root, const std::string& device);
Backing backing_of(const std::string& root, const collectors::Mount& mount);

}  // namespace nodeward::health
