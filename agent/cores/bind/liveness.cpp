#include "agent/cores/bind/liveness.hpp"

#include <sys/sem.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

constexpr std::uint32_t kSemaphoreKey = 0x4e570000;  // "NW"; each user has one set, at this plus the uid
constexpr int kSemaphores = 1024;
constexpr int kHighestValue = 32767;
constexpr std::uint64_t kHostPidNamespace = 0xeffffffc;  // the kernel's PROC_PID_INIT_INO

std::uint64_t namespace_of(const char* link) {
  struct stat status {};
  return ::stat(link, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

LivenessProbe::LivenessProbe() {
  const auto stat = process_stat("self");
  self_ = {.pid = ::getpid(),
           .start_ticks = stat ? stat->start_ticks : 0,
           .pid_namespace = namespace_of("/proc/self/ns/pid"),
           .ipc_namespace = namespace_of("/proc/self/ns/ipc")};
  proc_is_ours_ = stat && stat->pid == self_.pid;
}

ProcessIdentity LivenessProbe::identify_self() const {
  ProcessIdentity identity = self_;
  const int set = ::semget(static_cast<key_t>(kSemaphoreKey + ::geteuid()), kSemaphores, IPC_CREAT | 0644);
  constexpr int kTries = 32;
  for (int tries = 0; set >= 0 && tries < kTries; ++tries) {
    const std::uint64_t random = random_number();
    const auto position = static_cast<unsigned short>(random % kSemaphores);
    const auto value = static_cast<short>(1 + random / kSemaphores % kHighestValue);
    // In one step: make sure that it is zero, and raise it.
    std::array<sembuf, 2> steps{{{position, 0, IPC_NOWAIT}, {position, value, IPC_NOWAIT | SEM_UNDO}}};
    if (::semop(set, steps.data(), steps.size()) != 0) continue;
    identity.semaphore_set = set;
    identity.semaphore = position;
    identity.semaphore_value = value;
    break;
  }
  return identity;
}

Result<ProcessIdentity> LivenessProbe::identify(pid_t pid) const {
  const auto stat = proc_is_ours_ ? process_stat(std::to_string(pid)) : std::nullopt;
  if (!stat) return fail("/proc does not show process {}", pid);
  ProcessIdentity identity = self_;
  identity.pid = pid;
  identity.start_ticks = stat->start_ticks;
  return identity;
}

bool LivenessProbe::is_alive(const ProcessIdentity& holder) const {
  const bool is_neighbour = holder.pid_namespace == self_.pid_namespace;
  if (is_neighbour && ::kill(holder.pid, 0) != 0 && errno == ESRCH) return false;
  const std::optional<bool> raised = semaphore_is_raised(holder);
  if (raised == true) return true;
  // The semaphore also drops when the task enters an IPC namespace, so /proc decides wherever it shows the
  // task.
  if (locate(holder)) return true;
  if (is_neighbour && proc_is_ours_ && process_stat(std::to_string(holder.pid))) return false;
  // Seeing process 1 means that hidepid hides nothing from us.
  const bool sees_all = proc_is_ours_ && self_.pid_namespace == kHostPidNamespace && process_stat("1");
  return !sees_all && !raised.has_value();
}

std::optional<pid_t> LivenessProbe::locate(const ProcessIdentity& holder) const {
  const auto is_it = [&](const ProcessStat& process) {
    return process.start_ticks == holder.start_ticks && !process.has_ended;
  };
  if (holder.pid_namespace == self_.pid_namespace && proc_is_ours_) {
    const auto process = process_stat(std::to_string(holder.pid));
    return process && is_it(*process) ? std::optional{holder.pid} : std::nullopt;
  }
  if (!processes_) processes_ = visible_processes();
  for (const ProcessStat& process : *processes_) {
    if (!is_it(process)) continue;
    // NSpid lists its number in each namespace down to its own.
    const std::string numbers = status_field(std::to_string(process.pid), "NSpid");
    if (!numbers.empty() && words(numbers).back() == std::to_string(holder.pid)) return process.pid;
  }
  return std::nullopt;
}

std::optional<bool> LivenessProbe::semaphore_is_raised(const ProcessIdentity& holder) const {
  if (holder.semaphore_set < 0 || holder.ipc_namespace != self_.ipc_namespace) return std::nullopt;
  const int value = ::semctl(holder.semaphore_set, holder.semaphore, GETVAL);
  return value >= 0 ? std::optional{value == holder.semaphore_value} : std::nullopt;
}

}  // namespace nodeward::bind
