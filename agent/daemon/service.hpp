// The daemon's parts, wired together, and its dealings with systemd.
#pragma once

#include "agent/daemon/settings.hpp"

namespace nodeward::daemon {

// Serves until it is told to stop, and returns the exit status. The error's code is EINVAL where the settings
// are at fault, and starting again would not help.
Result<int> serve(const DaemonSettings& settings);

}  // namespace nodeward::daemon
