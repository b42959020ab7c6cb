#include "collectors/accounts/causes.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "collectors/accounts/cgroup_limits.hpp"
#include "collectors/jobs/nfs_shares.hpp"

namespace nodeward::accounts {
namespace {

// Of an interval. Smaller waits count in the shares, but nobody looks for their cause.
constexpr double kLeastShareToExplain = 0.05;

// Each thread of an OpenMP program may have its own mask.
IdSet cpus_allowed_to(std::span<const jobs::Thread* const> threads) {
  IdSet cpus;
  std::array<IdSet::Word, kMaxIds / 64> words{};
  for (const jobs::Thread* thread : threads) {
    const long bytes = ::syscall(SYS_sched_getaffinity, thread->id, sizeof words, words.data());
    if (bytes > 0)
      cpus |=
          IdSet::from_words(std::span{words}.first(static_cast<std::size_t>(bytes) / sizeof(IdSet::Word)));
  }
  return cpus;
}

}  // namespace

std::vector<Episode> Causes::of(const Account& account, pid_t some_process, const Lap& lap,
                                CauseMemory& memory) {
  const Times& times = lap.times;
  // From the threads' seconds to the job's.
  const double scale = times.seen / std::max(times.seen, times.all_work());
  const auto matters = [&](Part part) {
    return scale * times.work[part] >= kLeastShareToExplain * times.seen;
  };
  std::vector<Episode> episodes;
  if (matters(kCpu)) explain_cpu_waits(account, some_process, lap, memory, episodes);
  if (matters(kMemory)) {
    episodes.push_back({.cause = Cause::paging,
                        .lost = times.work[kMemory],
                        .level = std::max(1.0, lap.major_faults / times.seen),
                        .detail = read_reached_memory_limit(table_.root(), some_process).value_or(0)});
  }
  if (matters(kOther)) episodes.push_back({.cause = Cause::other, .lost = times.work[kOther]});
  // Thousands of threads may wait for one thing.
  std::map<std::tuple<Part, pid_t, collectors::DeviceNumber>, Blocked> groups;
  for (const Blocked& blocked : lap.blocked) {
    if ((blocked.part != kDisk && blocked.part != kNfs) || !matters(blocked.part)) continue;
    const auto [group, is_new] =
        groups.try_emplace({blocked.part, blocked.process->stat.pid, blocked.thread->device}, blocked);
    if (!is_new) group->second.seconds += blocked.seconds;
  }
  for (const auto& [key, blocked] : groups)
    episodes.push_back(blocked.part == kDisk ? find_disk(blocked) : find_nfs(blocked));
  for (Episode& episode : episodes) episode.lost *= scale;

  if (times.suspended > 0) episodes.push_back({.cause = Cause::suspended, .lost = times.suspended});
  if (const double asleep = times.idle - times.suspended; asleep >= times.seen / 4)
    episodes.push_back({.cause = Cause::asleep, .lost = asleep});
  return episodes;
}

void Causes::explain_cpu_waits(const Account& account, pid_t some_process, const Lap& lap,
                               CauseMemory& memory, std::vector<Episode>& episodes) {
  const Times& times = lap.times;
  const IdSet allowed = cpus_allowed_to(lap.busy);
  const std::optional<CpuQuota> quota = read_cpu_quota(table_.root(), some_process);
  const bool has_reached_quota =
      quota &&
      std::exchange(memory.times_held_back, quota->times_held_back).value_or(0) < quota->times_held_back;
  const std::optional<double> last_quota =
      std::exchange(memory.quota_cpus, has_reached_quota ? std::optional{quota->cpus} : std::nullopt);
  // A process that has just ended no longer tells its cgroup.
  const std::optional<double> held_back_to = quota ? memory.quota_cpus : last_quota;
  // If the threads have ended, so that their mask is unknown, they had as many CPUs as they used.
  double cpus = allowed.empty() ? std::ceil(times.work[kRunning] / times.seen)
                                : static_cast<double>(allowed.ids().size());
  if (account.slots > 0 && !held_back_to) cpus = std::min<double>(cpus, account.slots);
  const double threads = (times.work[kRunning] + times.work[kCpu]) / times.seen;
  const double own = std::clamp((threads - cpus) * times.seen, 0.0, times.work[kCpu]);
  if (own > 0) episodes.push_back({.cause = Cause::threads, .lost = own, .level = threads, .detail = cpus});
  const double rest = times.work[kCpu] - own;
  if (rest <= 0) return;
  episodes.push_back(held_back_to ? Episode{.cause = Cause::quota, .level = *held_back_to}
                                  : find_neighbour(account, allowed));
  episodes.back().lost = rest;
}

Causes::UsersOfCpus Causes::list_users_of_cpus() const {
  UsersOfCpus users;
  for (const auto& [pid, process] : table_.processes()) {
    if (process.recent_cpu_seconds <= 0) continue;
    std::set<int> its;
    for (const jobs::Thread& thread : process.threads) {
      if (thread.activity == jobs::Activity::running) its.insert(thread.last_cpu);
    }
    if (its.empty()) its = {process.stat.last_cpu};
    for (const int cpu : its)
      users[cpu].emplace_back(&process, process.recent_cpu_seconds / static_cast<double>(its.size()));
  }
  return users;
}

// Whoever has used those CPUs the most.
Episode Causes::find_neighbour(const Account& account, const IdSet& cpus) {
  if (!users_of_cpus_) users_of_cpus_ = list_users_of_cpus();
  std::map<std::pair<std::string_view, pid_t>, std::pair<double, const jobs::Process*>> rivals;
  for (const auto& [cpu, users] : *users_of_cpus_) {
    for (const auto& [process, seconds] : std::span{users}.first(cpus.has(cpu) ? users.size() : 0)) {
      if (process->job.id == account.job) continue;
      auto& rival = rivals[{process->job.id, process->job.id.empty() ? process->stat.pid : 0}];
      rival = {rival.first + seconds, process};
    }
  }
  Episode episode{.cause = Cause::neighbour};
  const auto largest =
      std::ranges::max_element(rivals, {}, [](const auto& rival) { return rival.second.first; });
  if (largest == rivals.end() ||
      largest->second.first < kLeastShareToExplain * to_seconds(monitor_.elapsed()))
    return episode;
  const jobs::Process& process = *largest->second.second;
  episode.culprit = process.job.id.empty() ? process.stat.name : process.job.id;
  if (!process.job.id.empty()) episode.culprit_user = table_.jobs().at(process.job.id).owner;
  return episode;
}

Episode Causes::find_disk(const Blocked& blocked) {
  const jobs::Disks behind = monitor_.disks_behind(blocked.thread->device, *blocked.process);
  const auto likelihood = [&](const jobs::DiskShares& disk) {
    const double busy = disk.figures.value_or(collectors::DiskFigures{}).busy_percent;
    const bool is_behind =
        behind.contains(std::ranges::find(disks_.devices(), disk.name, &collectors::Device::name)->number);
    return std::tuple{is_behind && (busy >= 10 || blocked.thread->device != collectors::DeviceNumber{}),
                      busy};
  };
  Episode episode{.cause = Cause::disk, .lost = blocked.seconds};
  const auto disk = std::ranges::max_element(shares_.disks, {}, likelihood);
  // It may wait for a disk that does not count, such as a SAN's.
  if (disk == shares_.disks.end() || std::get<double>(likelihood(*disk)) <= 0) return episode;
  episode.subject = disk->name;
  episode.level = std::get<double>(likelihood(*disk));
  episode.culprit = disk->other_process.substr(0, disk->other_process.rfind(" (pid "));
  episode.detail = disk->other_busy_percent.value_or(0);
  if (!disk->jobs.empty() && disk->jobs.front().busy_percent > episode.detail) {
    episode.culprit = disk->jobs.front().job;
    episode.culprit_user = disk->jobs.front().user;
    episode.detail = disk->jobs.front().busy_percent.value_or(0);
  }
  return episode;
}

Episode Causes::find_nfs(const Blocked& blocked) const {
  Episode episode{.cause = Cause::nfs, .lost = blocked.seconds};
  const collectors::NfsFileSystem* const found =
      find_blocking_nfs(*blocked.thread, blocked.process->stat.pid, table_, nfs_);
  if (found == nullptr || !found->figures) return episode;
  episode.subject = found->source;
  episode.level = found->figures->is_stalled ? 0 : std::max(found->figures->await_ms, 0.01);
  episode.detail = found->ms_before.value_or(0);
  return episode;
}

}  // namespace nodeward::accounts
