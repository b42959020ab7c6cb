# Only fmt's headers are used: format.cpp compiles what the programs need of it.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

nodeward_library(base)
target_include_directories(nodeward_base SYSTEM PUBLIC ${FMT_INCLUDE_DIR} PRIVATE ${UTF8CPP_INCLUDE_DIR})
target_link_libraries(nodeward_base PUBLIC nlohmann_json::nlohmann_json)
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS NODEWARD_VERSION="${PROJECT_VERSION}")
# format.cpp needs fmt's headers in another mode.
set_source_files_properties(format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
