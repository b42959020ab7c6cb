nodeward_library(dispatcher protocol)
target_link_libraries(nodeward_dispatcher PRIVATE SQLite::SQLite3)
