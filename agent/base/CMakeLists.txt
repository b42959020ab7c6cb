# Only fmt's headers are used: format.cpp compiles what the programs need of it.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)

nodeward_library(base)
target_include_directories(nodeward_base SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS NODEWARD_VERSION="${PROJECT_VERSION}")
set_source_files_properties(format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
