nodeward_library(elim health)

add_executable(elim.disk main.cpp)
target_link_libraries(elim.disk PRIVATE nodeward_elim)
if(NOT NODEWARD_SANITIZE)
  # Unlike hosts share $LSF_SERVERDIR, so the file can rely on no library of theirs.
  target_link_options(elim.disk PRIVATE -static)
endif()

# These run seldom, and their time goes into system calls. Their size is much of the ELIM's memory.
foreach(library health settings)
  target_compile_options(nodeward_${library} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()
