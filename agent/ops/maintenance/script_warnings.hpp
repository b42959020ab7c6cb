// What an administrator should hear about a script before it runs on every host. Pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/ops/maintenance/rollout.hpp"

namespace nodeward::maintenance {

std::vector<std::string> script_warnings(std::string_view script, const RolloutPlan& plan);

}  // namespace nodeward::maintenance
