// hwloc, loaded on demand: linking to it would slow every launch, and few launches need it.
#pragma once

#include <hwloc.h>

#include "agent/base/id_set.hpp"

namespace nodeward::bind {

// clang-format off
#define NW_HWLOC_FUNCTIONS(F)                                                                           \
  F(topology_init) F(topology_destroy) F(topology_load) F(topology_set_flags) F(topology_set_xmlbuffer) \
  F(topology_set_synthetic) F(get_type_depth) F(get_obj_by_depth) F(bitmap_next)                        \
  F(distances_get_by_depth) F(distances_release) F(topology_export_xml) F(topology_set_type_filter) \
  F(obj_add_info)
// clang-format on

struct Hwloc {
#define NW_MEMBER(name) decltype(&::hwloc_##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  NW_HWLOC_FUNCTIONS(NW_MEMBER)
#undef NW_MEMBER
#if HWLOC_API_VERSION >= 0x00020300
  decltype(&::hwloc_memattr_get_best_initiator) memattr_get_best_initiator =
      nullptr;  // null before hwloc 2.3
#endif

  [[nodiscard]] std::vector<hwloc_obj_t> objects(hwloc_topology_t topology, hwloc_obj_type_t type) const;
  [[nodiscard]] IdSet ids_in(hwloc_const_bitmap_t bitmap) const;
  // Of a NUMA node, in hwloc's unit. 0 where the firmware or this hwloc does not say.
  [[nodiscard]] std::uint64_t bandwidth_of(hwloc_topology_t topology, hwloc_obj_t node) const;
};

// The library stays loaded for the life of the process.
Result<Hwloc> load_hwloc();

}  // namespace nodeward::bind
