# hwloc is loaded with dlopen, and only when the cached topology is stale, so only its headers are needed.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
# From the archive come just the system call wrappers; the shared library scans /sys whenever it is loaded.
find_library(NUMA_LIBRARY NAMES libnuma.a numa REQUIRED)

nodeward_library(binding affinity collectors syntax)
target_include_directories(nodeward_binding SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(nodeward_binding PRIVATE ${NUMA_LIBRARY} ${CMAKE_DL_LIBS})

add_executable(nodeward-bind main.cpp)
target_link_libraries(nodeward-bind PRIVATE nodeward_binding)
if(NOT NODEWARD_SANITIZE)
  # Loading libstdc++ would take longer than all the rest of a launch.
  target_link_options(nodeward-bind PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS nodeward-bind)
