nodeward_library(elim health)

add_executable(elim.disk main.cpp)
target_link_libraries(elim.disk PRIVATE nodeward_elim)
if(NOT NODEWARD_SANITIZE)
  # Unlike hosts share $LSF_SERVERDIR, so the file can rely on no library of theirs.
  target_link_options(elim.disk PRIVATE -static)
endif()
