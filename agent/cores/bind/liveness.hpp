// Whether the process that made a claim still runs, as judged by any other user's process.
//
// A lock would not work, because the task may close every descriptor. A pid and its start time work, but
// hidepid and PID namespaces can hide them. So a holder also raises a System V semaphore with SEM_UNDO. That
// survives exec, is not passed to children, and is undone by the kernel however the process ends. If neither
// the pid nor the semaphore can be checked, the claim stays.
//
// The starter claims for a shell that is already running, and cannot raise a semaphore in it. From Linux 6.9,
// any user can read a process's serial number instead. Before that, a small process keeps the semaphore.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/base/result.hpp"
#include "collectors/processes.hpp"

namespace nodeward::bind {

struct ProcessIdentity {
  pid_t pid = 0;  // in its own namespace
  std::uint64_t start_ticks = 0;
  std::uint64_t pid_namespace = 0;
  std::uint64_t ipc_namespace = 0;
  int semaphore_set = -1;  // -1: it has no semaphore
  int semaphore = 0;
  int semaphore_value = 0;   // random, so that the semaphore's next user is not mistaken for this one
  std::uint64_t serial = 0;  // the kernel never gives it to another process; 0: not known
  bool operator==(const ProcessIdentity&) const = default;
};

class LivenessProbe {
 public:
  LivenessProbe();

  // The caller's identity, with a semaphore raised for the rest of its life if one can be had.
  [[nodiscard]] ProcessIdentity identify_self() const;
  // The identity of a process in the caller's namespaces. If it has a semaphore, the caller holds that, and
  // must pass the identity to keep_semaphore_raised_for().
  [[nodiscard]] Result<ProcessIdentity> identify(pid_t pid) const;

  // `owner` wrote the claim, and cannot name another user's process as its holder.
  [[nodiscard]] bool is_alive(const ProcessIdentity& holder, uid_t owner) const;
  // `unknown`: it sleeps, is frozen with its cgroup, or cannot be seen.
  enum class Activity { runnable, stopped, unknown };
  [[nodiscard]] Activity activity_of(const ProcessIdentity& holder) const;
  [[nodiscard]] uid_t user() const { return user_; }

  // The holder's number in the caller's /proc, if it shows there.
  [[nodiscard]] std::optional<pid_t> locate(const ProcessIdentity& holder) const;

 private:
  [[nodiscard]] std::optional<bool> semaphore_is_raised(const ProcessIdentity& holder) const;

  [[nodiscard]] ProcessIdentity with_semaphore(ProcessIdentity identity) const;

  uid_t user_;
  ProcessIdentity self_;
  bool proc_is_ours_ = false;  // /proc may have been mounted for another PID namespace
  mutable std::optional<std::vector<collectors::ProcessStat>> processes_;
};

// Leaves a process behind that holds the caller's semaphore until `holder` ends. Without one it does nothing.
void keep_semaphore_raised_for(const ProcessIdentity& holder);

}  // namespace nodeward::bind
