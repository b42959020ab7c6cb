# hwloc is loaded with dlopen, and only when the cached topology is stale, so only its headers are needed.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(NUMA_LIBRARY NAMES libnuma.a numa REQUIRED)

nodeward_library(bind planner collectors)
target_include_directories(nodeward_bind SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(nodeward_bind PRIVATE ${NUMA_LIBRARY} ${CMAKE_DL_LIBS})
if(NUMA_LIBRARY MATCHES "\\.a$")
  # We use only libnuma's system call wrappers. This one symbol, which none of ours calls, would pull in
  # the rest, whose constructor scans /sys and changes the memory policy at every start.
  target_link_options(nodeward_bind INTERFACE -Wl,--defsym=numa_bitmask_nbytes=0)
endif()

add_executable(nodeward-bind main.cpp)
target_link_libraries(nodeward-bind PRIVATE nodeward_bind)
nodeward_start_quickly(nodeward-bind)
