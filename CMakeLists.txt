cmake_minimum_required(VERSION 3.20)
project(nodeward VERSION 0.3.0 LANGUAGES CXX)

option(NODEWARD_WERROR "Treat warnings as errors" OFF)
option(NODEWARD_TESTS "Build the tests and benchmarks" ON)
option(NODEWARD_PORTABLE "Link in the C++ library and spdlog, so that the programs need only what RHEL ships" OFF)
option(NODEWARD_ONLY_ELIM "Build only elim.disk, which needs no library but the headers of fmt, utfcpp and JSON" OFF)
set(NODEWARD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let checkouts in different places share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow
  -Wno-missing-field-initializers -fstack-protector-strong -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # fires inside std::string (GCC bug 105329)
endif()
if(NODEWARD_WERROR)
  add_compile_options(-Werror)
endif()
if(NODEWARD_SANITIZE)
  add_compile_options(-fsanitize=${NODEWARD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${NODEWARD_SANITIZE})
endif()

if(NODEWARD_PORTABLE)
  # The toolchain has the libraries that we call, but not those that they call.
  add_link_options(-static-libstdc++ -static-libgcc -Wl,--allow-shlib-undefined)
endif()

find_package(nlohmann_json 3 REQUIRED)

# One folder is one library, made of all its sources but main.cpp.
function(nodeward_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(nodeward_${name} STATIC ${sources})
  # Most of a source's compile time goes into the standard headers, so a library is compiled as one source.
  set_target_properties(nodeward_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  list(TRANSFORM ARGN PREPEND nodeward_)
  target_link_libraries(nodeward_${name} PUBLIC ${ARGN})
endfunction()

# Loading a shared library costs a launch, or a bsub, more than its own work does. This leaves only libc.
# libm.a comes first, so that it gives only the two functions that from_chars needs. Some compilers also
# call floor() and the like, which it cannot give to a dynamic program; those get libm.so. On POWER not even
# those two can be linked so.
function(nodeward_start_quickly program)
  if(NOT NODEWARD_SANITIZE)
    target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
      target_link_options(${program} PRIVATE -Wl,-u,fegetround,-u,fesetround,-l:libm.a)
    endif()
  endif()
endfunction()

# A library may link only to those above it here, and include only from those that it links to.
# `./dev lint` checks both.
add_subdirectory(agent/base)
add_subdirectory(agent/lsf/syntax)
add_subdirectory(agent/lsf/resreq)
add_subdirectory(agent/lsf/config)
add_subdirectory(agent/lsf/settings)
add_subdirectory(collectors)
add_subdirectory(collectors/health)
add_subdirectory(collectors/jobs)
add_subdirectory(collectors/accounts)
add_subdirectory(elim)
if(NODEWARD_ONLY_ELIM)
  return()
endif()

find_package(OpenSSL 1.1.1 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_subdirectory(agent/cores/planner)
add_subdirectory(agent/cores/bind)
add_subdirectory(agent/cores/topology)
add_subdirectory(agent/node)
add_subdirectory(agent/batch/placement)
add_subdirectory(agent/batch/protocol)
add_subdirectory(agent/batch/net)
add_subdirectory(agent/batch/dispatcher)
add_subdirectory(agent/batch/runner)
add_subdirectory(agent/batch/service)
add_subdirectory(agent/batch/lsf_commands)
add_subdirectory(agent/ops/backends)
add_subdirectory(agent/ops/maintenance)
add_subdirectory(agent/ops/site)
add_subdirectory(agent/ops/setup)
add_subdirectory(agent/ops/doctor)
add_subdirectory(agent/ops/elim_check)
add_subdirectory(agent/ops/capture)
add_subdirectory(agent/daemon)
add_subdirectory(agent/cli)

add_subdirectory(packaging)

if(NODEWARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(tests/fuzz)
