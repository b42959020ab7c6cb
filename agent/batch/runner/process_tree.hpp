// A job's processes. Its shepherd adopts every orphan, so they are all the shepherd's descendants.
#pragma once

#include <map>

#include "agent/cores/bind/processes.hpp"

namespace nodeward::runner {

class ProcessTree {
 public:
  ProcessTree();  // as /proc shows it now

  [[nodiscard]] std::vector<pid_t> below(pid_t ancestor) const;
  // Resident memory that no file backs. Pages shared since a fork count once only if it `is_exact`, which
  // walks the page tables.
  [[nodiscard]] double memory_mb_below(pid_t ancestor, bool is_exact) const;

 private:
  std::multimap<pid_t, pid_t> children_;
};

// Each process gets the signal once. SIGSTOP and SIGKILL also reach processes that start meanwhile.
void signal_descendants(int signal);

// Whether any has a handler for it, or blocks it in order to wait for it.
bool some_descendant_handles(int signal);

// For a job whose shepherd has died: kills `leader`, and `owner`'s processes in the session that it began.
void kill_session(pid_t leader, std::uint64_t leader_start_ticks, uid_t owner);

}  // namespace nodeward::runner
