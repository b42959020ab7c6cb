// Running commands on a job's hosts, through their agents, with their output coming back here.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

struct TaskCommand {
  std::string text;  // for sh
  std::string directory;
  bool takes_stdin = false;  // ours; only for a single task
};

// One task for each entry of `hosts`. Returns the first failure's exit status, or 0.
Result<int> run_tasks(const protocol::JobId& job, const std::vector<std::string>& hosts,
                      const TaskCommand& command, const Environment& environment);

}  // namespace nodeward::lsf_commands
