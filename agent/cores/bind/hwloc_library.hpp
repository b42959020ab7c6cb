// hwloc, loaded on demand: linking to it would slow every launch, and few launches need it.
#pragma once

#include <hwloc.h>

#include "agent/base/result.hpp"

namespace nodeward::bind {

// clang-format off
#define NW_HWLOC_FUNCTIONS(F)                                                                           \
  F(topology_init) F(topology_destroy) F(topology_load) F(topology_set_flags) F(topology_set_xmlbuffer) \
  F(topology_set_synthetic) F(get_type_depth) F(get_obj_by_depth) F(bitmap_next)                        \
  F(distances_get_by_depth) F(distances_release) F(topology_export_xml)
// clang-format on

struct Hwloc {
#define NW_MEMBER(name) decltype(&::hwloc_##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  NW_HWLOC_FUNCTIONS(NW_MEMBER)
#undef NW_MEMBER
};

// The library stays loaded for the life of the process.
Result<Hwloc> load_hwloc();

}  // namespace nodeward::bind
