// What this daemon is, from its options, its user and nodeward.conf.
#pragma once

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/options.hpp"
#include "agent/batch/net/sockets.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"

namespace nodeward::daemon {

struct DaemonSettings {
  enum class Role { monitor, dispatcher, member };

  Role role = Role::monitor;
  bool is_shared = false;  // root's, without --dir: it serves every user
  std::string host;
  std::string directory;
  std::string socket;
  std::string conf_directory;         // empty: none
  Environment finds_settings_by;      // the variables by which nodeward.conf is looked for
  settings::AgentSettings links;      // with the options applied
  std::vector<std::string> mistakes;  // keys that contradict each other
  // For ELIMs and the ledger: ours, with LSF_ENVDIR and NODEWARD_LEDGER as they should be.
  Environment environment;
  std::vector<std::pair<std::string, std::string>> job_variables;
  std::vector<std::pair<std::string, std::string>> job_defaults;  // for a job that lacks them

  // Reads the files again.
  [[nodiscard]] settings::NodewardConf read_nodeward_conf() const;
};

Result<DaemonSettings> make_settings(const Arguments& arguments, Environment environment);

bool is_host_name(std::string_view name);

}  // namespace nodeward::daemon
