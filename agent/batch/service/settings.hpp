// What this daemon is, from its options, its user and nodeward.conf.
#pragma once

#include "agent/batch/net/sockets.hpp"
#include "agent/node/node.hpp"

namespace nodeward::service {

struct DaemonSettings : node::NodeSettings {
  enum class Role { monitor, dispatcher, member };

  Role role = Role::monitor;
  std::string socket;
  std::vector<std::pair<std::string, std::string>> job_variables;
  std::vector<std::pair<std::string, std::string>> job_defaults;  // for a job that lacks them
};

}  // namespace nodeward::service
