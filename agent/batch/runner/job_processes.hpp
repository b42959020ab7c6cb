// A job's processes, as its shepherd follows them. The shepherd adopts every orphan, so they are all its
// descendants. The cost depends on the job's own processes, and not on how many others the host has.
#pragma once

#include <unistd.h>

#include <map>
#include <set>

#include "agent/base/clock.hpp"
#include "collectors/processes.hpp"

namespace nodeward::runner {

class JobProcesses {
 public:
  // Call it about once a second. It returns false, for next to no cost, if no process has run since the last
  // call. The job then has no new process, and no more memory.
  bool follow();

  // Each process gets the signal once. SIGSTOP and SIGKILL also reach processes that start meanwhile.
  void signal(int signal);
  // For the end of the job, when the shepherd is known to have a child.
  void kill_the_rest();
  // `leader` began the session, and may have ended.
  bool has_any_in_session(pid_t leader);
  // Whether any has a handler for the signal, or blocks it in order to wait for it.
  bool some_process_handles(int signal);

  // Resident memory that no file backs. Pages shared since a fork count once only if it `is_exact`, which
  // walks the page tables.
  [[nodiscard]] double memory_mb(bool is_exact) const;
  [[nodiscard]] double swap_mb() const;
  // Without the children that the shepherd has waited for.
  [[nodiscard]] double cpu_seconds() const;

 private:
  struct Known {
    collectors::ProcessStat stat;
    std::optional<std::int64_t> cpu_nanoseconds;
  };

  void look();
  void add(const collectors::ProcessStat& process);
  void add_listed_children();
  void add_from_new_pids();
  void add_descendants_among(const std::vector<collectors::ProcessStat>& candidates);
  void move_window(pid_t last_pid);

  std::map<pid_t, Known> known_;
  bool is_settled_ = false;  // the last look has found all that there is

  // For a kernel that does not list children. New processes are among the pids after `window_start_`.
  pid_t window_start_ = ::getpid();
  pid_t next_window_start_ = window_start_;
  TimePoint window_moved_ = Clock::now();
  std::set<pid_t> seen_in_window_;
};

}  // namespace nodeward::runner
