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
  return hwloc;
}

}  // namespace nodeward::bind
