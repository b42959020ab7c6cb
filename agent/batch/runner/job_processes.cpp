#include "agent/batch/runner/job_processes.hpp"

#include <csignal>
#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/load_average.hpp"

namespace nodeward::runner {
namespace {

// It needs CONFIG_PROC_CHILDREN, which the kernels of RHEL and Debian have.
bool kernel_lists_children() {
  static const bool kLists = exists("/proc/thread-self/children");
  return kLists;
}

// 0 if it is unknown.
pid_t last_pid_given() {
  return collectors::read_load_average("").value_or(collectors::LoadAverage{}).last_pid;
}

}  // namespace

bool JobProcesses::follow() {
  const auto is_unchanged = [](const auto& each) {
    return collectors::cpu_nanoseconds_of(each.first) == each.second.cpu_nanoseconds;
  };
  // After a long pause, the pids may have gone all the way round.
  const bool was_paused = !kernel_lists_children() && Clock::now() > window_moved_ + std::chrono::seconds{10};
  if (!is_settled_ || was_paused || !std::ranges::all_of(known_, is_unchanged)) {
    look();
    return true;
  }
  if (!kernel_lists_children()) move_window(last_pid_given());
  return false;
}

void JobProcesses::add(const collectors::ProcessStat& process) {
  if (known_.try_emplace(process.pid, Known{process, collectors::cpu_nanoseconds_of(process.pid)}).second)
    is_settled_ = false;
}

// A process's CPU time is read before its children are looked for. So any later fork shows as a change.
void JobProcesses::look() {
  for (const auto& [pid, known] : std::exchange(known_, {})) {
    const auto process = collectors::process_stat(std::to_string(pid));
    if (process && process->start_ticks == known.stat.start_ticks) add(*process);
  }
  constexpr int kMaxRounds = 3;
  is_settled_ = false;
  for (int round = 0; round < kMaxRounds && !std::exchange(is_settled_, true); ++round)
    kernel_lists_children() ? add_listed_children() : add_from_new_pids();
}

void JobProcesses::add_listed_children() {
  std::vector<pid_t> parents{::getpid()};
  for (const auto& [pid, known] : known_) parents.push_back(pid);
  for (std::size_t at = 0; at < parents.size(); ++at) {
    const std::string threads = formatted("/proc/{}/task", parents[at]);
    for (const std::string& thread : list_directory(threads)) {
      const std::string children = read_file(formatted("{}/{}/children", threads, thread)).value_or("");
      for (const std::string_view child : words(children)) {
        const auto process = known_.contains(parse_integer<pid_t>(child).value_or(0))
                                 ? std::nullopt
                                 : collectors::process_stat(child);
        if (!process) continue;
        add(*process);
        parents.push_back(process->pid);
      }
    }
  }
}

void JobProcesses::add_from_new_pids() {
  constexpr pid_t kWidestWindow = 30'000;
  const pid_t last = last_pid_given();
  std::vector<collectors::ProcessStat> candidates;
  if (last == 0 || last < window_start_ || last - window_start_ > kWidestWindow ||
      Clock::now() > window_moved_ + std::chrono::seconds{10}) {
    candidates = collectors::visible_processes();
  } else {
    for (pid_t pid = window_start_ + 1; pid <= last; ++pid) {
      if (seen_in_window_.contains(pid) || !collectors::cpu_nanoseconds_of(pid)) continue;
      if (auto process = collectors::process_stat(std::to_string(pid)))
        candidates.push_back(std::move(*process));
      seen_in_window_.insert(pid);
    }
  }
  add_descendants_among(candidates);
  move_window(last);
}

// The window lags behind, because a fork takes its pid a moment before the new process can be seen.
void JobProcesses::move_window(pid_t last_pid) {
  if (Clock::now() < window_moved_ + std::chrono::milliseconds{500}) return;
  window_start_ = std::exchange(next_window_start_, last_pid);
  window_moved_ = Clock::now();
  std::erase_if(seen_in_window_, [&](pid_t pid) { return pid <= window_start_ || pid > last_pid; });
}

void JobProcesses::add_descendants_among(const std::vector<collectors::ProcessStat>& candidates) {
  std::multimap<pid_t, const collectors::ProcessStat*> by_parent;
  for (const collectors::ProcessStat& process : candidates) by_parent.emplace(process.parent, &process);
  std::vector<pid_t> parents{::getpid()};
  for (const auto& [pid, known] : known_) parents.push_back(pid);
  for (std::size_t at = 0; at < parents.size(); ++at) {
    while (const auto child = by_parent.extract(parents[at])) {
      add(*child.mapped());
      parents.push_back(child.mapped()->pid);
    }
  }
}

void JobProcesses::signal(int signal) {
  constexpr int kMaxRounds = 20;
  std::set<pid_t> reached;
  for (int round = 0; round < (signal == SIGSTOP || signal == SIGKILL ? kMaxRounds : 1); ++round) {
    const std::size_t before = reached.size();
    look();
    for (const auto& [pid, known] : known_) {
      if (reached.insert(pid).second) ::kill(pid, signal);
    }
    if (reached.size() == before) return;
  }
}

void JobProcesses::kill_the_rest() {
  look();
  // Neither way of looking is proof against every race, and a child that was missed would hold the slots.
  if (known_.empty()) add_descendants_among(collectors::visible_processes());
  signal(SIGKILL);
}

bool JobProcesses::has_any_in_session(pid_t leader) {
  // Most stay in the leader's process group, and this test cannot miss one that is being forked.
  if (::kill(-leader, 0) == 0) return true;
  look();
  return std::ranges::any_of(known_, [&](const auto& each) {
    return each.second.stat.session == leader && !each.second.stat.has_ended;
  });
}

bool JobProcesses::some_process_handles(int signal) {
  look();
  for (const auto& [pid, known] : known_) {
    for (const char* key : {"SigCgt", "SigBlk"}) {
      const std::string mask = collectors::status_field(std::to_string(pid), key);
      if ((std::strtoull(mask.c_str(), nullptr, 16) >> (signal - 1) & 1U) != 0) return true;
    }
  }
  return false;
}

double JobProcesses::memory_mb(bool is_exact) const {
  std::uint64_t kb = 0;
  for (const auto& each : known_) {
    const auto field = [&](const char* file, const char* key) {
      return collectors::status_number(each.first, key, file);
    };
    std::optional<std::uint64_t> its = is_exact ? field("smaps_rollup", "Pss_Anon") : std::nullopt;
    if (!its && is_exact) its = field("smaps_rollup", "Pss");  // before Linux 5.3
    kb += its ? *its : field("status", "RssAnon").value_or(0);
  }
  return static_cast<double>(kb) / 1024;
}

double JobProcesses::swap_mb() const {
  std::uint64_t kb = 0;
  for (const auto& each : known_) kb += collectors::status_number(each.first, "VmSwap", "status").value_or(0);
  return static_cast<double>(kb) / 1024;
}

double JobProcesses::cpu_seconds() const {
  std::uint64_t ticks = 0;
  for (const auto& [pid, known] : known_) ticks += known.stat.cpu_ticks;
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace nodeward::runner
