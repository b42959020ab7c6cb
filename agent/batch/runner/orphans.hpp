// The processes of a run whose shepherd has died. Without a cgroup, only a search of /proc can find them.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

struct OrphanSigns {
  std::string host_file;  // the run's own value of LSB_DJOB_HOSTFILE, which its processes inherit
  pid_t leader = 0;       // the job's first process, which began a session; 0 if it is unknown
  std::uint64_t leader_start_ticks = 0;
  std::optional<uid_t> owner;
};

// Kills the owner's processes that show one of the signs, and their descendants.
void kill_orphans(const OrphanSigns& signs);

}  // namespace nodeward::runner
