nodeward_library(wire config)
target_link_libraries(nodeward_wire PRIVATE OpenSSL::SSL PkgConfig::systemd)
