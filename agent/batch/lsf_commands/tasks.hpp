// Running commands on a job's hosts, through their agents, with their output coming back here.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

// One task for each entry of `hosts`. Returns the first failure's exit status, or 0.
Result<int> run_tasks(const protocol::JobId& job, const std::vector<std::string>& hosts,
                      const std::string& command, const std::string& directory,
                      const Environment& environment);

}  // namespace nodeward::lsf_commands
