nodeward_library(dispatcher protocol health)
target_link_libraries(nodeward_dispatcher PRIVATE SQLite::SQLite3)
