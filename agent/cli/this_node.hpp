// This node's name and settings, by the options --config and --root.
#pragma once

#include "agent/base/options.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"

namespace nodeward::cli {

inline constexpr Option kSettingsOption{
    "config", 0, "FILE", "settings (default: nodeward.conf in /etc/nodeward and in $LSF_ENVDIR)"};

struct ThisNode {
  std::string root;
  std::string host;
  settings::CollectorSettings settings;
  std::vector<std::string> mistakes;  // in the settings; the user has been warned of them
};

// `name` replaces the host's own.
Result<ThisNode> read_this_node(const Arguments& arguments, const Environment& environment,
                                const std::string& name = "");

}  // namespace nodeward::cli
