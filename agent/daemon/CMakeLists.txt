nodeward_library(daemon service)
target_link_libraries(nodeward_daemon PRIVATE PkgConfig::systemd)

add_executable(nodewardd main.cpp)
target_link_libraries(nodewardd PRIVATE nodeward_daemon)
add_dependencies(nodewardd nodeward-shepherd)
# Binding every symbol at the start lets the loader seal their table. The other programs start too often to pay for it.
target_link_options(nodewardd PRIVATE -Wl,-z,now)
