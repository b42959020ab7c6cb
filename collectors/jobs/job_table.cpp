#include "collectors/jobs/job_table.hpp"

#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

constexpr int kMaxGenerations = 1000;
// A process that is seen between its fork and its exec does not have its job or its user yet.
constexpr int kLooksAtAProcess = 2;
// Dozens of the kernel's threads run for a moment between any two refreshes.
constexpr double kLeastKernelSeconds = 0.02;

// An orphan that has cleared its variables is still in its job's process group or session.
std::array<pid_t, 3> relatives_of(const Process& process) {
  return {process.stat.parent, process.stat.group, process.stat.session};
}

}  // namespace

JobTable::JobTable(std::string root, Options options)
    : root_(std::move(root)),
      options_(std::move(options)),
      has_our_pids_(read_link(root_ + "/proc/self") == std::to_string(::getpid())) {
  refresh();
}

void JobTable::refresh(const std::vector<Birth>& births) {
  earlier_ = std::exchange(living_, {});
  parents_.clear();
  if (mounts_.refresh(root_)) reader_.dismiss();
  for (const auto& [pid, parent] : births) parents_[pid] = parent;
  const std::vector<pid_t> changed = list_processes();
  std::vector<ProcessReader::Request> requests;
  for (const pid_t pid : changed) requests.push_back(request_for(pid));
  std::vector<ProcessReader::Reading> readings = reader_.read(requests);
  Unnamed unnamed;
  for (std::size_t at = 0; at < changed.size(); ++at) take_in(changed[at], std::move(readings[at]), unnamed);
  if (!options_.own_job.empty()) name_own_job();
  std::erase_if(unnamed, [&](const auto& each) {
    return !options_.own_job.empty() && living_.at(each.first).job.id == options_.own_job;
  });
  read_variables(unnamed);
  while (!unnamed.empty()) name_job(unnamed.begin()->first, unnamed, 0);
  list_jobs();
  if (options_.follows_threads) read_new_threads(changed);
  count_recent_use();
  if (jobs_.empty()) reader_.dismiss();
}

// Returns those that must be read.
std::vector<pid_t> JobTable::list_processes() {
  living_.reserve(earlier_.size());
  for (const std::string& name : list_directory(root_ + "/proc")) {
    const auto pid = parse_integer<pid_t>(name);
    if (!pid) continue;
    const auto old = earlier_.find(*pid);
    std::vector<Thread> threads =
        old != earlier_.end() ? std::exchange(old->second.threads, {}) : std::vector<Thread>{};
    living_.emplace(*pid, old != earlier_.end() ? old->second : Process{.stat = {.pid = *pid}})
        .first->second.threads = std::move(threads);
  }
  std::vector<pid_t> changed;
  for (auto& [pid, process] : living_) {
    const auto used = has_our_pids_ ? collectors::cpu_nanoseconds_of(pid) : std::nullopt;
    const bool has_new_parent = process.stat.parent != 0 && !living_.contains(process.stat.parent) &&
                                earlier_.contains(process.stat.parent);
    process.recent_cpu_seconds = static_cast<double>(std::max<std::int64_t>(
                                     0, used.value_or(0) - process.cpu_nanoseconds.value_or(0))) /
                                 1e9;
    if (process.stat.is_kernel_thread && used >= process.cpu_nanoseconds && used &&
        process.recent_cpu_seconds < kLeastKernelSeconds)
      continue;
    if (std::exchange(process.cpu_nanoseconds, used) != used || !used || has_new_parent)
      changed.push_back(pid);
  }
  return changed;
}

ProcessReader::Request JobTable::request_for(pid_t pid) const {
  using enum ProcessReader::Threads;
  const Process& known = living_.at(pid);
  ProcessReader::Request request{pid};
  if (known.looks == kLooksAtAProcess) request.start_ticks = known.stat.start_ticks;
  // A process that is new may end soon, so its threads cannot wait until its job is known.
  if (options_.follows_threads && !earlier_.empty()) request.threads = known.job.id.empty() ? if_new : always;
  if (known.threads.size() > 1) request.earlier_threads = known.threads;
  return request;
}

void JobTable::take_in(pid_t pid, ProcessReader::Reading reading, Unnamed& unnamed) {
  using enum ProcessReader::Reading::Status;
  Process& process = living_.at(pid);
  // It is tried again. One that is stuck is left alone until it runs.
  if (reading.status == failed) process.cpu_nanoseconds.reset();
  if (reading.status == gone) living_.erase(pid);
  if (reading.status != read) return;
  if (reading.stat.start_ticks != process.stat.start_ticks) {
    process = {.cpu_nanoseconds = process.cpu_nanoseconds};
    earlier_.erase(pid);
  }
  process.stat = std::move(reading.stat);
  process.total = reading.counts;
  process.user = reading.user.value_or(process.user);
  process.threads = std::move(reading.threads);
  if (process.stat.is_kernel_thread || process.looks == kLooksAtAProcess) return;
  ++process.looks;
  if (!process.job.id.empty()) return;
  process.job = job_in_cgroups(reading.cgroups);
  if (!is_schedulers_daemon(process.stat.name)) unnamed.try_emplace(pid);
}

void JobTable::read_variables(Unnamed& unnamed) {
  const auto has_job = [&](pid_t pid) {
    return !unnamed.contains(pid) && living_.contains(pid) && !living_.at(pid).job.id.empty();
  };
  std::vector<collectors::Probe> probes;
  std::vector<pid_t> asked;
  for (auto& each : unnamed) {
    const pid_t pid = each.first;
    if (std::ranges::any_of(relatives_of(living_.at(pid)), has_job)) continue;
    probes.push_back({formatted("{}/proc/{}/environ", root_, pid), [this, pid] {
                        const Environment variables = collectors::environment_of(pid, root_);
                        const std::string id = job_in_variables(variables);
                        return id.empty()
                                   ? id
                                   : formatted("{} {}", id, slots_in_variables(variables, this_host_name()));
                      }});
    asked.push_back(pid);
  }
  const auto outcomes = collectors::probe_once(std::move(probes), kSlowRead);
  for (std::size_t at = 0; at < asked.size(); ++at) {
    const std::string answer = outcomes[at].answer.value_or("");
    std::string_view rest = answer;
    unnamed[asked[at]] = take_word(rest);
    living_.at(asked[at]).slots = parse_integer<int>(take_word(rest)).value_or(0);
  }
}

void JobTable::name_own_job() {
  const pid_t us = ::getpid();
  for (auto& [pid, process] : living_) {
    const Process* above = &process;
    for (int steps = 0;
         steps < kMaxGenerations && above->stat.parent != us && living_.contains(above->stat.parent); ++steps)
      above = &living_.at(above->stat.parent);
    if (above->stat.parent == us && above->stat.name != "nodeward-probe") process.job = {options_.own_job};
  }
}

// Of the processes that have only now turned out to be in a job.
void JobTable::read_new_threads(const std::vector<pid_t>& changed) {
  std::vector<ProcessReader::Request> requests;
  for (const pid_t pid : changed) {
    const auto found = living_.find(pid);
    if (found == living_.end()) continue;
    Process& process = found->second;
    if (process.job.id.empty()) process.threads = {};
    if (!process.job.id.empty() && process.threads.empty())
      requests.push_back({pid, process.stat.start_ticks, ProcessReader::Threads::always});
  }
  std::vector<ProcessReader::Reading> readings = reader_.read(requests);
  for (std::size_t at = 0; at < requests.size(); ++at)
    living_.at(requests[at].pid).threads = std::move(readings[at].threads);
}

std::string JobTable::name_job(pid_t pid, Unnamed& unnamed, int depth) {
  const auto process = living_.find(pid);
  if (process == living_.end()) return "";
  std::string& id = process->second.job.id;
  const auto own = depth < kMaxGenerations ? unnamed.extract(pid) : Unnamed::node_type{};
  if (!own) return id;
  std::string inherited;
  for (const pid_t relative : relatives_of(process->second)) {
    if (inherited.empty() && relative != pid) inherited = name_job(relative, unnamed, depth + 1);
  }
  if (inherited.empty()) inherited = own.mapped();
  // A cgroup's name may lack the index of an array's element.
  if (id.empty() || inherited.starts_with(id + "[")) id = inherited;
  return id;
}

void JobTable::list_jobs() {
  std::map<std::string, std::string> by_cgroup;
  for (const auto& [pid, process] : living_) {
    if (!process.job.cgroup.empty() && !process.job.id.empty())
      by_cgroup[process.job.cgroup] = process.job.id;
  }
  jobs_.clear();
  for (auto& [pid, process] : living_) {
    if (process.job.id.empty() && by_cgroup.contains(process.job.cgroup))
      process.job.id = by_cgroup.at(process.job.cgroup);
    if (process.job.id.empty()) continue;
    Job& job = jobs_[process.job.id];
    job.owner = std::max(job.owner, process.user);  // a scheduler's own helper in it is root
    job.slots = std::max(job.slots, process.slots);
    job.processes.push_back(pid);
    if (!process.job.cgroup.empty()) job.cgroups.insert(process.job.cgroup);
  }
}

// When a child ends, all its counts pass to its parent. Only those that it added since the last refresh are
// new.
void JobTable::count_recent_use() {
  for (auto& [pid, process] : living_) process.recent = process.total.value_or(ProcessCounts{});
  for (const auto& [pid, old] : earlier_) {
    pid_t heir = pid;
    for (int steps = 0; steps < kMaxGenerations && !living_.contains(heir) && earlier_.contains(heir);
         ++steps)
      heir = earlier_.at(heir).stat.parent;
    if (living_.contains(heir) && old.total) living_.at(heir).recent.add(*old.total, -1);
  }
  for (auto& [pid, process] : living_) {
    for (double* count : {&process.recent.read_bytes, &process.recent.calls}) *count = std::max(0.0, *count);
  }
}

const Process* JobTable::find(pid_t pid) const {
  for (int steps = 0; steps < kMaxGenerations; ++steps) {
    if (const auto found = living_.find(pid); found != living_.end()) return &found->second;
    if (const auto found = earlier_.find(pid); found != earlier_.end()) return &found->second;
    if (!parents_.contains(pid)) break;
    pid = parents_.at(pid);
  }
  return nullptr;
}

std::string JobTable::phrase_for(pid_t pid) const {
  const Process* const process = find(pid);
  return process == nullptr || process->job.id.empty() ? "" : " in job " + process->job.id;
}

}  // namespace nodeward::jobs
