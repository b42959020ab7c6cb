// Whether the process that made a claim still runs, as judged by any other user's process.
//
// A lock would not work, because the task may close every descriptor. A pid and its start time work, but
// hidepid and PID namespaces can hide them. So a holder also raises a System V semaphore with SEM_UNDO. That
// survives exec, is not passed to children, and is undone by the kernel however the process ends. If neither
// the pid nor the semaphore can be checked, the claim stays.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/base/result.hpp"
#include "agent/cores/bind/processes.hpp"

namespace nodeward::bind {

struct ProcessIdentity {
  pid_t pid = 0;  // in its own namespace
  std::uint64_t start_ticks = 0;
  std::uint64_t pid_namespace = 0;
  std::uint64_t ipc_namespace = 0;
  int semaphore_set = -1;  // -1: it has no semaphore
  int semaphore = 0;
  int semaphore_value = 0;  // random, so that the semaphore's next user is not mistaken for this one
  bool operator==(const ProcessIdentity&) const = default;
};

class LivenessProbe {
 public:
  LivenessProbe();

  // The caller's identity, with a semaphore raised for the rest of its life if one can be had.
  [[nodiscard]] ProcessIdentity identify_self() const;
  // The identity of a process in the caller's namespaces. Only a process itself can raise its semaphore.
  [[nodiscard]] Result<ProcessIdentity> identify(pid_t pid) const;

  [[nodiscard]] bool is_alive(const ProcessIdentity& holder) const;

  // The holder's number in the caller's /proc, if it shows there.
  [[nodiscard]] std::optional<pid_t> locate(const ProcessIdentity& holder) const;

 private:
  [[nodiscard]] std::optional<bool> semaphore_is_raised(const ProcessIdentity& holder) const;

  ProcessIdentity self_;
  bool proc_is_ours_ = false;  // /proc may have been mounted for another PID namespace
  mutable std::optional<std::vector<ProcessStat>> processes_;
};

}  // namespace nodeward::bind
