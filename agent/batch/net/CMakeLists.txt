nodeward_library(net protocol)
target_link_libraries(nodeward_net PRIVATE OpenSSL::SSL PkgConfig::systemd)
