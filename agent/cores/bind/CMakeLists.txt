# The wrapper runs in front of every task, and a static one starts sooner: see docs/performance.md. RHEL has no
# libnuma.a, so there the programs load the shared library.
option(NODEWARD_STATIC_LIBNUMA "Link libnuma statically if there is a libnuma.a" ON)
find_path(NUMA_INCLUDE_DIR numaif.h REQUIRED)
find_library(NUMA_ARCHIVE libnuma.a)

nodeward_library(bind planner jobs)
target_include_directories(nodeward_bind SYSTEM PRIVATE ${NUMA_INCLUDE_DIR})

add_executable(nodeward-bind main.cpp)
target_link_libraries(nodeward-bind PRIVATE nodeward_bind)
if(NODEWARD_STATIC_LIBNUMA AND NUMA_ARCHIVE AND NOT NODEWARD_SANITIZE)
  target_link_libraries(nodeward_bind PUBLIC ${NUMA_ARCHIVE})
  # libnuma looks names up only to parse a node list such as "ip:HOST", which we never ask of it. This keeps
  # glibc's resolver out of the file.
  target_link_options(nodeward-bind PRIVATE -static -Wl,--defsym=getaddrinfo=abort,--defsym=freeaddrinfo=abort)
else()
  find_library(NUMA_LIBRARY numa REQUIRED)
  target_link_libraries(nodeward_bind PUBLIC ${NUMA_LIBRARY})
  nodeward_start_quickly(nodeward-bind)
endif()
