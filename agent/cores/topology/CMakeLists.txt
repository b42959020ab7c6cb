pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)

nodeward_library(topology bind)
target_link_libraries(nodeward_topology PUBLIC PkgConfig::hwloc)

add_executable(nodeward-topology main.cpp)
target_link_libraries(nodeward-topology PRIVATE nodeward_topology)
nodeward_start_quickly(nodeward-topology)
add_dependencies(nodeward-bind nodeward-topology)
