// The systemd scope that holds the shepherds and jobs, so that stopping the service leaves them alone.
#pragma once

#include <sys/types.h>

#include <string>

#include "agent/base/result.hpp"

namespace nodeward::runner {

// Moves `pid` into the delegated scope `unit`, which is made if it does not exist. Returns the directory in
// which jobs' cgroups are to be made, or why this machine cannot have them.
Result<std::string> enter_scope(const std::string& unit, pid_t pid);

}  // namespace nodeward::runner
