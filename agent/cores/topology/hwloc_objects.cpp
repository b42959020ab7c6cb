#include "agent/cores/topology/hwloc_objects.hpp"

#if HWLOC_API_VERSION >= 0x00020300
// The node's library may be older than these headers.
#pragma weak hwloc_memattr_get_best_initiator
#endif

namespace nodeward::topology {

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = ::hwloc_get_obj_by_type(topology, type, 0); object != nullptr;
       object = object->next_cousin)
    found.push_back(object);
  return found;
}

IdSet ids_in(hwloc_const_bitmap_t bitmap) {
  IdSet ids;
  for (int id = -1; (id = ::hwloc_bitmap_next(bitmap, id)) >= 0 && id < kMaxIds;) ids.add(id);
  return ids;
}

std::uint64_t bandwidth_of([[maybe_unused]] hwloc_topology_t topology, [[maybe_unused]] hwloc_obj_t node) {
#if HWLOC_API_VERSION >= 0x00020300
  hwloc_uint64_t bandwidth = 0;
  if (hwloc_location initiator{}; ::hwloc_memattr_get_best_initiator != nullptr &&
                                  ::hwloc_memattr_get_best_initiator(topology, HWLOC_MEMATTR_ID_BANDWIDTH,
                                                                     node, 0, &initiator, &bandwidth) == 0)
    return bandwidth;
#endif
  return 0;
}

}  // namespace nodeward::topology
