nodeward_library(commands wire binding)
target_link_libraries(nodeward_commands PRIVATE nlohmann_json::nlohmann_json)
