nodeward_library(collectors settings)
# It needs libm.so, which nodeward-bind would otherwise load at every launch.
set_source_files_properties(host_load.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
