// What an administrator should hear about a script before it runs on every host. Pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/ops/maintenance/rollout.hpp"

namespace nodeward::maintenance {

std::vector<std::string> script_warnings(std::string_view script, const RolloutPlan& plan);

// The command that runs a shell script with `set -e` in force. Empty for any other program.
Argv strict_shell_for(std::string_view script);

}  // namespace nodeward::maintenance
