nodeward_library(runner net bind elim)
target_link_libraries(nodeward_runner PRIVATE PkgConfig::systemd)
