nodeward_library(runner net)
target_link_libraries(nodeward_runner PRIVATE PkgConfig::systemd)
# The shepherd's sources are compiled apart from the agent's, so that it does not load libsystemd.
set_source_files_properties(runs.cpp runs_recovery.cpp runs_tasks.cpp scope.cpp PROPERTIES UNITY_GROUP agent)
set_source_files_properties(cgroup.cpp fork_server.cpp job_process.cpp job_processes.cpp job_setup.cpp orphans.cpp
  shepherd.cpp spool.cpp task_input.cpp task_output.cpp PROPERTIES UNITY_GROUP shepherd)
set_target_properties(nodeward_runner PROPERTIES UNITY_BUILD_MODE GROUP)

add_executable(nodeward-shepherd main.cpp)
target_link_libraries(nodeward-shepherd PRIVATE nodeward_runner)
target_link_options(nodeward-shepherd PRIVATE -Wl,-z,now)
nodeward_start_quickly(nodeward-shepherd)
