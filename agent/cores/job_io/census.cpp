#include "agent/cores/job_io/census.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::job_io {
namespace {

constexpr int kMaxGenerations = 1000;

std::optional<ProcessCounts> read_counts(pid_t pid) {
  const Result<std::string> text = read_file(formatted("/proc/{}/io", pid));
  if (!text) return std::nullopt;
  ProcessCounts counts;
  for (std::string_view line : split(*text, '\n')) {
    const std::string_view key = take_until(line, ':');
    const auto value = static_cast<double>(parse_integer<std::uint64_t>(trim(line)).value_or(0));
    if (key == "read_bytes") counts.read_bytes += value;
    if (key == "write_bytes") counts.written_bytes += value;
    if (key == "cancelled_write_bytes") counts.written_bytes -= value;
    if (key == "syscr" || key == "syscw") counts.calls += value;
  }
  return counts;
}

// The real one. The owner of the directory in /proc is root for a process that has changed its user.
uid_t read_user(pid_t pid) { return static_cast<uid_t>(collectors::status_number(pid, "Uid").value_or(0)); }

}  // namespace

void ProcessCounts::add(const ProcessCounts& other, double factor) {
  read_bytes += factor * other.read_bytes;
  written_bytes += factor * other.written_bytes;
  calls += factor * other.calls;
}

void Census::look(const std::vector<Birth>& births) {
  earlier_ = std::exchange(living_, {});
  parents_.clear();
  for (const auto& [pid, parent] : births) parents_[pid] = parent;
  jobs_.start_round();
  for (collectors::ProcessStat& stat : collectors::visible_processes()) {
    Process process{.job = jobs_.of(stat)};
    if (!stat.is_kernel_thread) process.total = read_counts(stat.pid);
    if (const auto old = earlier_.find(stat.pid);
        old != earlier_.end() && old->second.stat.start_ticks != stat.start_ticks)
      earlier_.erase(old);
    const auto old = earlier_.find(stat.pid);
    if (!process.job.id.empty())
      process.user = old != earlier_.end() && old->second.user != 0 ? old->second.user : read_user(stat.pid);
    process.stat = std::move(stat);
    living_.emplace(process.stat.pid, std::move(process));
  }
  count_recent_use();
}

// When a child ends, all its counts pass to its parent. Only those that it added since the last look are new.
void Census::count_recent_use() {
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

const Process* Census::find(pid_t pid) const {
  for (int steps = 0; steps < kMaxGenerations; ++steps) {
    if (const auto found = living_.find(pid); found != living_.end()) return &found->second;
    if (const auto found = earlier_.find(pid); found != earlier_.end()) return &found->second;
    if (!parents_.contains(pid)) break;
    pid = parents_.at(pid);
  }
  return nullptr;
}

}  // namespace nodeward::job_io
