#include "collectors/jobs/nfs_shares.hpp"

#include <cmath>

#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

using collectors::NfsFigures;
using collectors::NfsFileSystem;

// The kernel's counters give the totals, and the trace only their division.
void add_traced(const std::map<Party, Use>& uses, const NfsFigures& figures,
                std::map<std::string, NfsJobShare>& jobs) {
  Use all;
  for (const auto& [party, use] : uses) all.add(use);
  for (const auto& [party, use] : uses) {
    if (party.job.empty() || use.requests <= 0) continue;
    NfsJobShare& share = jobs[party.job];
    share.percent = 100 * use.requests / all.requests;
    share.operations_per_second = figures.operations_per_second * use.requests / all.requests;
    share.mb_per_second = all.bytes > 0 ? figures.mb_per_second * use.bytes / all.bytes : 0;
    share.await_ms = 1000 * use.seconds / use.requests;
  }
}

}  // namespace

const NfsFileSystem* find_blocking_nfs(const Thread& thread, pid_t process, const JobTable& table,
                                       const collectors::NfsLoad& nfs) {
  std::set<DeviceNumber> in_use{thread.device};
  if (thread.device == DeviceNumber{} && nfs.file_systems().size() > 1) {
    for (const std::string& path : collectors::paths_in_use(process, table.root())) {
      if (const collectors::Mount* const mount = table.mounts().holding(path)) in_use.insert(mount->number);
    }
  }
  const auto likelihood = [&](const NfsFileSystem& each) {
    const NfsFigures figures = each.figures.value_or(NfsFigures{});
    const double queue = figures.is_stalled ? HUGE_VAL : figures.await_ms * figures.operations_per_second;
    return std::tuple{each.number == thread.device, queue > 0, in_use.contains(each.number), queue};
  };
  const auto best = std::ranges::max_element(nfs.file_systems(), {}, likelihood);
  return best == nfs.file_systems().end() ? nullptr : &*best;
}

std::vector<NfsShares> divide_nfs(const collectors::NfsLoad& nfs, const JobTable& table,
                                  const std::map<DeviceNumber, std::map<Party, Use>>& traced,
                                  const std::string& why_not) {
  std::map<const NfsFileSystem*, std::map<std::string, NfsJobShare>> by_job;
  std::size_t hidden = 0;
  for (const auto& [pid, process] : table.processes()) {
    if (process.threads.empty() && !process.total && !process.stat.is_kernel_thread &&
        process.stat.state == 'D')
      ++hidden;
    for (const Thread& thread : process.threads) {
      if (thread.activity == Activity::hidden) ++hidden;
      if (thread.activity == Activity::nfs)
        ++by_job[find_blocking_nfs(thread, pid, table, nfs)][process.job.id].blocked_threads;
    }
  }
  std::vector<NfsShares> all;
  for (const NfsFileSystem& each : nfs.file_systems()) {
    NfsShares& shares = all.emplace_back(NfsShares{each, why_not.empty()});
    const auto uses = traced.find(each.number);
    if (uses != traced.end() && each.figures) add_traced(uses->second, *each.figures, by_job[&each]);
    if (uses != traced.end()) shares.other_percent = 100;
    for (auto& [id, share] : by_job[&each]) {
      share.job = id;
      share.user = table.jobs().contains(id) ? table.jobs().at(id).owner : 0;
      if (shares.other_percent)
        shares.other_percent = std::max(0.0, *shares.other_percent - share.percent.value_or(0));
      shares.jobs.push_back(share);
    }
    std::ranges::stable_sort(shares.jobs, std::greater{}, [](const NfsJobShare& job) {
      return std::pair{job.percent, job.blocked_threads};
    });
    if (!why_not.empty())
      shares.notes.push_back(
          formatted("Whose NFS operations these are is unknown, because {}. Only the jobs that are blocked "
                    "just now are shown.",
                    why_not));
    if (hidden > 0)
      shares.notes.push_back(
          formatted("{} of other users cannot be seen into.", counted(hidden, "blocked thread")));
  }
  return all;
}

}  // namespace nodeward::jobs
