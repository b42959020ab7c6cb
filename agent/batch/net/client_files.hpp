// Workflow engines read LSF's files to learn its settings. So each agent keeps the settings that are in force
// in a small tree of such files, whether or not the site has any of its own.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/batch/protocol/requests.hpp"

namespace nodeward::net {

// The tree of the agent whose state is in `state_directory`.
std::string client_files_directory(const std::string& state_directory);

// The keys of its lsf.conf: where the tree's parts are, and those of `parameters` that belong in that file.
protocol::Settings lsf_conf_settings(const std::string& directory, const protocol::Settings& parameters);

// `original` is the directory of the site's own files.
Result<> write_client_files(const std::string& directory, const std::string& original,
                            const std::string& cluster, const protocol::Settings& parameters);

// Where bsub and the other links are.
Result<std::string> lsf_commands_directory();

// If one has been edited, it keeps a copy and says so.
Result<> check_client_files_are_unedited(const std::string& directory);

}  // namespace nodeward::net
