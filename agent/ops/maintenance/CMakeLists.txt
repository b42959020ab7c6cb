nodeward_library(maintenance backends elim)
target_link_libraries(nodeward_maintenance PRIVATE nlohmann_json::nlohmann_json)

# The hosts need no nodeward of their own: this script is compiled in, and sent with each errand.
file(READ errand.sh errand_script)
file(CONFIGURE OUTPUT errand.inc CONTENT "R\"sh(@errand_script@)sh\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS errand.sh)
target_include_directories(nodeward_maintenance PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
