#include "agent/cores/bind/hwloc_library.hpp"

#include <dlfcn.h>

namespace nodeward::bind {

static_assert(HWLOC_API_VERSION >> 16 == 2, "libhwloc.so.15 is the ABI of hwloc 2");

Result<Hwloc> load_hwloc() {
  void* const library = ::dlopen("libhwloc.so.15", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail("cannot load hwloc 2: {}", ::dlerror());
  Hwloc hwloc;
#define NW_RESOLVE(name)                                                                 \
  hwloc.name = reinterpret_cast<decltype(hwloc.name)>(::dlsym(library, "hwloc_" #name)); \
  if (hwloc.name == nullptr) return fail("this hwloc lacks hwloc_" #name);
  NW_HWLOC_FUNCTIONS(NW_RESOLVE)
#undef NW_RESOLVE
#if HWLOC_API_VERSION >= 0x00020300
  hwloc.memattr_get_best_initiator = reinterpret_cast<decltype(hwloc.memattr_get_best_initiator)>(
      ::dlsym(library, "hwloc_memattr_get_best_initiator"));
#endif
  return hwloc;
}

std::vector<hwloc_obj_t> Hwloc::objects(hwloc_topology_t topology, hwloc_obj_type_t type) const {
  std::vector<hwloc_obj_t> found;
  hwloc_obj_t object = get_obj_by_depth(topology, get_type_depth(topology, type), 0);
  for (; object != nullptr; object = object->next_cousin) found.push_back(object);
  return found;
}

IdSet Hwloc::ids_in(hwloc_const_bitmap_t bitmap) const {
  IdSet ids;
  for (int id = -1; (id = bitmap_next(bitmap, id)) >= 0 && id < kMaxIds;) ids.add(id);
  return ids;
}

std::uint64_t Hwloc::bandwidth_of([[maybe_unused]] hwloc_topology_t topology,
                                  [[maybe_unused]] hwloc_obj_t node) const {
#if HWLOC_API_VERSION >= 0x00020300
  hwloc_uint64_t bandwidth = 0;
  if (hwloc_location initiator{};
      memattr_get_best_initiator != nullptr &&
      memattr_get_best_initiator(topology, HWLOC_MEMATTR_ID_BANDWIDTH, node, 0, &initiator, &bandwidth) == 0)
    return bandwidth;
#endif
  return 0;
}

}  // namespace nodeward::bind
