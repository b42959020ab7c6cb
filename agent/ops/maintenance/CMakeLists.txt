nodeward_library(maintenance backends settings)

# The hosts need no nodeward of their own: this script is compiled in, and sent with each step.
file(READ remote_step.sh remote_script)
file(CONFIGURE OUTPUT remote_step.inc CONTENT "R\"sh(@remote_script@)sh\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS remote_step.sh)
target_include_directories(nodeward_maintenance PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
