nodeward_library(maintenance schedulers elim)
target_link_libraries(nodeward_maintenance PRIVATE nlohmann_json::nlohmann_json)

# The hosts need no nodeward of their own: this script is compiled in, and sent with each errand.
file(READ errand.sh errand_script)
file(CONFIGURE OUTPUT errand.inc CONTENT "R\"sh(@errand_script@)sh\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS errand.sh)
target_include_directories(nodeward_maintenance PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The unit does nothing unless a rollout is under way, so it is shipped enabled.
configure_file(${PROJECT_SOURCE_DIR}/systemd/nodeward-maintain.service.in nodeward-maintain.service @ONLY)
set(wants ${CMAKE_CURRENT_BINARY_DIR}/multi-user.target.wants)
file(MAKE_DIRECTORY ${wants})
file(CREATE_LINK ../nodeward-maintain.service ${wants}/nodeward-maintain.service SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nodeward-maintain.service DESTINATION lib/systemd/system)
install(DIRECTORY ${wants} DESTINATION lib/systemd/system)
