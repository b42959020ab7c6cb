// What the kernel's drivers say about GPUs and network cards, through /proc and /sys. No device is opened.
#pragma once

#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

struct DeviceKinds {
  bool gpus = false;
  bool nics = false;
};

// Reads the state of each port, and whatever is still unknown of a GPU: its driver may have been loaded after
// the machine was cached. It gives each partition of an AMD card an entry of its own. `root` is for tests.
void ask_drivers(planner::Machine& machine, DeviceKinds kinds, const std::string& root = "");

// The path of a GPU's device file. Empty if unknown.
std::string device_file_of(const planner::Device& gpu);

// Whether this process may use the GPU. A device cgroup, or a container, may forbid it.
enum class Access { unknown, allowed, forbidden };
std::vector<Access> access_to(const planner::Devices& gpus);

}  // namespace nodeward::bind
