nodeward_library(net protocol)
target_link_libraries(nodeward_net PRIVATE OpenSSL::SSL PkgConfig::systemd Threads::Threads)
# Compiled apart from the client, so that a command does not load OpenSSL and libsystemd at every start.
set_source_files_properties(client.cpp client_files.cpp key.cpp sockets.cpp PROPERTIES UNITY_GROUP client)
set_source_files_properties(channel.cpp loop.cpp tls.cpp PROPERTIES UNITY_GROUP server)
set_target_properties(nodeward_net PROPERTIES UNITY_BUILD_MODE GROUP)
