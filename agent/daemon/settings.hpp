// Reads the daemon's options, and chooses its paths and its role.
#pragma once

#include "agent/base/options.hpp"
#include "agent/batch/service/settings.hpp"

namespace nodeward::daemon {

using service::DaemonSettings;

Result<DaemonSettings> make_settings(const Arguments& arguments, Environment environment);

}  // namespace nodeward::daemon
