find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(benchmark REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE nodeward_accounts nodeward_dispatcher nodeward_runner nodeward_setup nodeward_maintenance GTest::gmock_main rapidcheck)
# The code under test stays optimised; optimising the tests themselves would only triple their build time.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
add_dependencies(unit_tests elim.disk nodeward-topology)  # the code under test copies one and runs the other
add_test(NAME unit COMMAND unit_tests)

add_executable(probe support/probe.cpp)
target_link_libraries(probe PRIVATE nodeward_base)
if(NOT NODEWARD_SANITIZE)
  target_link_options(probe PRIVATE -static)  # it also runs in roots that have an older glibc
endif()

add_executable(hung_fuse support/hung_fuse.cpp)
target_link_libraries(hung_fuse PRIVATE nodeward_base)

add_executable(plant_topology support/plant_topology.cpp)
target_link_libraries(plant_topology PRIVATE nodeward_bind)
add_executable(launch_storm support/launch_storm.cpp)
target_link_libraries(launch_storm PRIVATE nodeward_bind)
# The wrapper may be static, so nothing can be preloaded into it.
add_executable(nodeward-bind-pretend ${PROJECT_SOURCE_DIR}/agent/cores/bind/main.cpp support/pretend_cpus.cpp)
target_link_libraries(nodeward-bind-pretend PRIVATE nodeward_bind)
target_link_options(nodeward-bind-pretend PRIVATE $<TARGET_PROPERTY:nodeward-bind,LINK_OPTIONS>
  -Wl,--wrap=numa_sched_getaffinity,--wrap=numa_sched_setaffinity,--wrap=nanosleep)
add_library(pretend MODULE support/pretend.cpp)
target_link_libraries(pretend PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(pretend PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(bare_loop bench/bare_loop.cpp)
add_executable(launch_timer bench/launch_timer.cpp)
add_executable(rank_timer bench/rank_timer.cpp)
add_executable(plan_bench bench/plan_bench.cpp)
add_executable(place_bench bench/place_bench.cpp)
add_executable(stream_bench bench/stream_bench.cpp)
target_link_libraries(launch_timer PRIVATE nodeward_base)
target_link_libraries(rank_timer PRIVATE nodeward_base)
target_link_libraries(plan_bench PRIVATE nodeward_bind benchmark::benchmark)
target_link_libraries(place_bench PRIVATE nodeward_placement benchmark::benchmark)
target_link_libraries(stream_bench PRIVATE nodeward_dispatcher nodeward_bind)
if(NOT NODEWARD_SANITIZE)
  target_link_options(bare_loop PRIVATE -static)
endif()
