// For a job that has no account on this host: asks the scheduler where it ran, and then that host.
#pragma once

#include "agent/cli/verb.hpp"

namespace nodeward::cli {

// `options` are passed on. The error names the command that gets the answer, where there is one.
Result<Answer> ask_elsewhere(const std::string& job, const std::string& options,
                             const std::optional<std::string>& scheduler_name,
                             const Environment& environment);

}  // namespace nodeward::cli
