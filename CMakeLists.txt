cmake_minimum_required(VERSION 3.20)
project(nodeward VERSION 0.1.0 LANGUAGES CXX)

option(NODEWARD_WERROR "Treat warnings as errors" OFF)
option(NODEWARD_TESTS "Build the tests and benchmarks" ON)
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
add_link_options(-Wl,--gc-sections)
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

include(GNUInstallDirs)

# One folder is one library, made of all its sources but main.cpp.
function(nodeward_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(nodeward_${name} STATIC ${sources})
  list(TRANSFORM ARGN PREPEND nodeward_)
  target_link_libraries(nodeward_${name} PUBLIC ${ARGN})
endfunction()

# A library includes only from those above it here; `./dev lint` checks that.
add_subdirectory(agent/base)
add_subdirectory(agent/syntax)
add_subdirectory(agent/resreq)
add_subdirectory(collectors)
add_subdirectory(elim)
add_subdirectory(agent/affinity)
add_subdirectory(agent/binding)
add_subdirectory(agent/cli)

install(FILES systemd/nodeward.tmpfiles DESTINATION lib/tmpfiles.d RENAME nodeward.conf)
install(FILES packaging/nodeward.conf DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(NODEWARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(tests/fuzz)
