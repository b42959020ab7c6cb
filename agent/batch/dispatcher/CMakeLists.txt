nodeward_library(dispatcher protocol bind)
target_link_libraries(nodeward_dispatcher PRIVATE SQLite::SQLite3)
