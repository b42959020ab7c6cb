#include "agent/cores/bind/liveness.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/files.hpp"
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

Fd open_process(pid_t pid) {
  constexpr long kPidfdOpen = 434;  // the same on every processor; older headers lack the name
  return Fd{static_cast<int>(::syscall(kPidfdOpen, pid, 0))};
}

// 0 if that pid is no process's now. Empty where the kernel has no such numbers.
std::optional<std::uint64_t> serial_of(pid_t pid) {
  constexpr long kPidFsMagic = 0x50494446;
  const Fd process = open_process(pid);
  // The last two mean that a thread has the number.
  if (!process)
    return errno == ESRCH || errno == EINVAL || errno == ENOENT ? std::optional{0UL} : std::nullopt;
  struct statfs system {};
  struct stat status {};
  if (::fstatfs(process.get(), &system) != 0 || system.f_type != kPidFsMagic ||
      ::fstat(process.get(), &status) != 0)
    return std::nullopt;
  return status.st_ino;
}

bool is_no_process(pid_t pid) { return ::kill(pid, 0) != 0 && errno == ESRCH; }

// It outlives all that the job's shell outlives, and keeps nothing of the job's open.
int wait_for_end_of(void* pid_address) {
  const pid_t pid = *static_cast<pid_t*>(pid_address);
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::setsid();
  [[maybe_unused]] const int moved = ::chdir("/");
  for (const std::string& number : list_directory("/proc/self/fd"))
    ::close(parse_integer<int>(number).value_or(-1));
  const Fd process = open_process(pid);
  pollfd end{process.get(), POLLIN, 0};
  while (!is_no_process(pid) && ::poll(&end, 1, process ? -1 : 1000) <= 0) continue;
  return 0;
}

}  // namespace

void keep_semaphore_raised_for(const ProcessIdentity& holder) {
  if (holder.semaphore_set < 0) return;
  // With CLONE_SYSVSEM, the kernel lowers the semaphore only when both processes have ended.
  std::vector<char> stack(256 * std::size_t{1024});
  pid_t pid = holder.pid;
  ::clone(wait_for_end_of, stack.data() + stack.size(), CLONE_SYSVSEM | SIGCHLD, &pid);
}

LivenessProbe::LivenessProbe() : user_(::geteuid()) {
  const auto stat = collectors::process_stat("self");
  self_ = {.pid = ::getpid(),
           .start_ticks = stat ? stat->start_ticks : 0,
           .pid_namespace = namespace_of("/proc/self/ns/pid"),
           .ipc_namespace = namespace_of("/proc/self/ns/ipc")};
  proc_is_ours_ = stat && stat->pid == self_.pid;
}

ProcessIdentity LivenessProbe::identify_self() const { return with_semaphore(self_); }

ProcessIdentity LivenessProbe::with_semaphore(ProcessIdentity identity) const {
  const int set = ::semget(static_cast<key_t>(kSemaphoreKey + user_), kSemaphores, IPC_CREAT | 0644);
  constexpr int kTries = 32;
  const auto value = static_cast<short>(1 + random_number() % kHighestValue);
  for (int tries = 0; set >= 0 && tries < kTries; ++tries) {
    // Processes that start together have different pids, so the first try is nearly always free.
    const auto position = static_cast<unsigned short>(
        (tries == 0 ? static_cast<std::uint64_t>(self_.pid) : random_number()) % kSemaphores);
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
  const auto stat = proc_is_ours_ ? collectors::process_stat(std::to_string(pid)) : std::nullopt;
  if (!stat) return fail("/proc does not show process {}", pid);
  ProcessIdentity identity = self_;
  identity.pid = pid;
  identity.start_ticks = stat->start_ticks;
  identity.serial = serial_of(pid).value_or(0);
  const bool may_be_hidden =
      identity.serial == 0 &&
      read_file("/proc/self/mounts").value_or("").find("hidepid=") != std::string::npos;
  return may_be_hidden ? with_semaphore(identity) : identity;
}

bool LivenessProbe::is_alive(const ProcessIdentity& holder, uid_t owner) const {
  const bool is_neighbour = holder.pid_namespace == self_.pid_namespace;
  if (is_neighbour && is_no_process(holder.pid)) return false;
  if (is_neighbour && holder.serial != 0 && serial_of(holder.pid).value_or(holder.serial) != holder.serial)
    return false;
  const std::optional<bool> raised = semaphore_is_raised(holder);
  if (raised == true) {
    // 0 is a process outside our PID namespace.
    const pid_t raiser = ::semctl(holder.semaphore_set, holder.semaphore, GETPID);
    if (is_neighbour ? raiser == holder.pid : raiser == 0 || (raiser > 0 && !is_no_process(raiser)))
      return true;
  }
  // The semaphore also drops when the task enters an IPC namespace, so /proc decides wherever it shows the
  // task.
  if (const std::optional<pid_t> pid = locate(holder))
    return owner == 0 || collectors::status_number(*pid, "Uid").value_or(owner) == owner;
  if (is_neighbour && proc_is_ours_ && collectors::process_stat(std::to_string(holder.pid))) return false;
  // Seeing process 1 means that hidepid hides nothing from us.
  const bool sees_all =
      proc_is_ours_ && self_.pid_namespace == kHostPidNamespace && collectors::process_stat("1");
  return !sees_all && raised.value_or(true);
}

LivenessProbe::Activity LivenessProbe::activity_of(const ProcessIdentity& holder) const {
  const std::optional<pid_t> pid = locate(holder);
  const std::string state = pid ? lower(collectors::status_field(std::to_string(*pid), "State")) : "";
  return state.starts_with('r')   ? Activity::runnable
         : state.starts_with('t') ? Activity::stopped
                                  : Activity::unknown;
}

std::optional<pid_t> LivenessProbe::locate(const ProcessIdentity& holder) const {
  const auto is_it = [&](const collectors::ProcessStat& process) {
    return process.start_ticks == holder.start_ticks && !process.has_ended;
  };
  if (holder.pid_namespace == self_.pid_namespace && proc_is_ours_) {
    const auto process = collectors::process_stat(std::to_string(holder.pid));
    return process && is_it(*process) ? std::optional{holder.pid} : std::nullopt;
  }
  if (!processes_) processes_ = collectors::visible_processes();
  for (const collectors::ProcessStat& process : *processes_) {
    if (!is_it(process)) continue;
    // NSpid lists its number in each namespace down to its own.
    const std::string numbers = collectors::status_field(std::to_string(process.pid), "NSpid");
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
