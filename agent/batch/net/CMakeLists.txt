nodeward_library(net protocol node)
target_link_libraries(nodeward_net PRIVATE OpenSSL::SSL)
# Compiled apart from the client, so that a command does not load OpenSSL and libsystemd at every start.
set_source_files_properties(client.cpp client_files.cpp key.cpp sockets.cpp PROPERTIES UNITY_GROUP client)
set_source_files_properties(channel.cpp tls.cpp PROPERTIES UNITY_GROUP server)
set_target_properties(nodeward_net PROPERTIES UNITY_BUILD_MODE GROUP)
