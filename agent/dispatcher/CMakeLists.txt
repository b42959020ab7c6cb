nodeward_library(dispatcher wire placement binding)
target_link_libraries(nodeward_dispatcher PRIVATE SQLite::SQLite3)
