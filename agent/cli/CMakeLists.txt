nodeward_library(cli binding elim placement)
target_link_libraries(nodeward_cli PRIVATE nlohmann_json::nlohmann_json)

add_executable(nodeward main.cpp)
target_link_libraries(nodeward PRIVATE nodeward_cli)
install(TARGETS nodeward)
