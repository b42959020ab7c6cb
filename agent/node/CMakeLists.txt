nodeward_library(node bind elim)
target_link_libraries(nodeward_node PRIVATE spdlog::spdlog PkgConfig::systemd Threads::Threads)
