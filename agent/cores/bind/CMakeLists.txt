# hwloc is loaded with dlopen, and only when the cached topology is stale, so only its headers are needed.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)

nodeward_library(bind planner collectors)
target_include_directories(nodeward_bind SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(nodeward_bind PRIVATE ${CMAKE_DL_LIBS})

add_executable(nodeward-bind main.cpp)
target_link_libraries(nodeward-bind PRIVATE nodeward_bind)
nodeward_start_quickly(nodeward-bind)
