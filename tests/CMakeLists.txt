find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(benchmark REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE nodeward_elim nodeward_cli GTest::gmock_main rapidcheck)
# The code under test stays optimised; optimising the tests themselves would only triple their build time.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
add_test(NAME unit COMMAND unit_tests)

add_executable(probe support/probe.cpp)
target_link_libraries(probe PRIVATE nodeward_base)
target_link_options(probe PRIVATE -static-libstdc++ -static-libgcc)

add_executable(bare_loop bench/bare_loop.cpp)
add_executable(launch_timer bench/launch_timer.cpp)
add_executable(plan_bench bench/plan_bench.cpp)
target_link_libraries(launch_timer PRIVATE nodeward_base)
target_link_libraries(plan_bench PRIVATE nodeward_binding benchmark::benchmark)
if(NOT NODEWARD_SANITIZE)
  target_link_options(bare_loop PRIVATE -static)
endif()
