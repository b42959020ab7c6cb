nodeward_library(daemon dispatcher node)
target_link_libraries(nodeward_daemon PRIVATE spdlog::spdlog PkgConfig::systemd)

add_executable(nodewardd main.cpp)
target_link_libraries(nodewardd PRIVATE nodeward_daemon)
install(TARGETS nodewardd)

configure_file(${PROJECT_SOURCE_DIR}/systemd/nodewardd.service.in system/nodewardd.service @ONLY)
configure_file(${PROJECT_SOURCE_DIR}/systemd/nodewardd.socket system/nodewardd.socket COPYONLY)
configure_file(${PROJECT_SOURCE_DIR}/systemd/user/nodewardd.service.in user/nodewardd.service @ONLY)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/system ${CMAKE_CURRENT_BINARY_DIR}/user DESTINATION lib/systemd)
