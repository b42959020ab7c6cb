nodeward_library(daemon dispatcher node)
target_link_libraries(nodeward_daemon PRIVATE spdlog::spdlog PkgConfig::systemd)

add_executable(nodewardd main.cpp)
target_link_libraries(nodewardd PRIVATE nodeward_daemon)
install(TARGETS nodewardd)
