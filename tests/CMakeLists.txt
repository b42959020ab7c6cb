find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE nodeward_elim GTest::gmock_main rapidcheck)
# The code under test stays optimised; optimising the tests themselves would only triple their build time.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
add_test(NAME unit COMMAND unit_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
