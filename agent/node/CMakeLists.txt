nodeward_library(node wire binding elim)
target_link_libraries(nodeward_node PRIVATE PkgConfig::systemd)
