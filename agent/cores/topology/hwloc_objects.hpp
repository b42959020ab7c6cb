// hwloc's lists and bitmaps as ours.
#pragma once

#include <hwloc.h>

#include "agent/base/id_set.hpp"

namespace nodeward::topology {

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type);
IdSet ids_in(hwloc_const_bitmap_t bitmap);
// Of a NUMA node, in hwloc's unit. 0 where the firmware or this hwloc does not say.
std::uint64_t bandwidth_of(hwloc_topology_t topology, hwloc_obj_t node);

}  // namespace nodeward::topology
