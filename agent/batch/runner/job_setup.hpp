// From the dispatcher's Start to what a job needs on this host: its variables, files and command. Pure.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// What is the same for all of an agent's jobs.
struct HostJobSettings {
  std::string boot_id;
  std::optional<uid_t> only_user;
  std::string cgroups;  // the directory that holds the jobs' cgroups; empty: none
  std::vector<std::pair<std::string, std::string>> variables;  // an empty value unsets
  protocol::Settings defaults;                                 // variables for a job that lacks them
};

struct JobSetup {
  RunSpec run_spec;
  std::vector<std::pair<std::string, std::string>> files;  // path and text, for the job's owner
};

JobSetup set_up(protocol::Start start, const Spool& spool, const HostJobSettings& host_settings);

// This host's part of the job's plan.
planner::Plan tasks_here(const protocol::Start& start);

// For commands, and for scripts with no #! line. They are written on RHEL, where sh is bash.
const char* job_shell();

}  // namespace nodeward::runner
