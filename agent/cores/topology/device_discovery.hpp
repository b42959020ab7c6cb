// The GPUs and network cards in hwloc's PCI tree.
#pragma once

#include "agent/cores/planner/machine.hpp"
#include "agent/cores/topology/hwloc_objects.hpp"

namespace nodeward::topology {

// In PCI order. A device that is beside none of `all_cpus` is taken to be beside all of them.
planner::Devices devices_in(hwloc_topology_t topology, const IdSet& all_cpus);

// Adds what only the drivers know, so that devices_in() finds it in an exported file.
void note_in_topology(hwloc_topology_t topology, const planner::Devices& devices);

}  // namespace nodeward::topology
