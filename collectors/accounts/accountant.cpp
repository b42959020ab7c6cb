#include "collectors/accounts/accountant.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "collectors/counter_list.hpp"

namespace nodeward::accounts {
namespace {

// Of a job that is older at first sight, the past is unknown.
constexpr double kOldestAtFirstSight = 30;
// Before this age, neither the node's health nor the job's pages are worth a look.
constexpr double kYoungSeconds = 2;
constexpr double kLeastFarPercent = 30;

double seconds_on(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

Duration cpu_time_with_children() {
  return from_seconds(seconds_on(CLOCK_THREAD_CPUTIME_ID)) + collectors::ProbeProcess::cpu_time_of_all();
}

}  // namespace

Accountant::Accountant(const settings::CollectorSettings& settings, Options options)
    : options_(std::move(options)),
      boot_id_(read_attribute("/proc/sys/kernel/random/boot_id")),
      start_uptime_(seconds_on(CLOCK_BOOTTIME)),
      collectors_(settings, [](std::string_view /*the ELIM says it*/) {}),
      table_("", {.follows_threads = true, .own_job = options_.own_job}) {
  change_settings(settings);
}

void Accountant::change_settings(const settings::CollectorSettings& settings) {
  monitor_.reset();
  health_.reset();
  shares_ = {};
  collectors_ = {settings, collectors_.warn()};
  monitor_ = std::make_unique<jobs::Monitor>(table_, collectors_, Error{"it would cost too much to leave on"},
                                             Duration{});
  collectors_.collect("", Clock::now());
}

std::vector<const Account*> Accountant::running() const {
  std::vector<const Account*> all;
  for (const auto& [key, job] : followed_) all.push_back(&job.account);
  return all;
}

std::map<Accountant::Key, Accountant::Processes> Accountant::group_processes() const {
  std::map<Key, Processes> groups;
  for (const auto& [id, job] : table_.jobs()) {
    if (!options_.own_job.empty() && id != options_.own_job) continue;
    for (const pid_t pid : job.processes) {
      const jobs::Process& process = table_.processes().at(pid);
      const uid_t user = !options_.own_job.empty() ? ::getuid()
                         : process.user == 0       ? job.owner
                                                   : process.user;
      const bool is_the_schedulers =
          options_.own_job.empty() && jobs::is_schedulers_daemon(process.stat.name);
      if (!is_the_schedulers && options_.only_user.value_or(user) == user)
        groups[{id, user}].push_back(&process);
    }
  }
  // Zombies that nobody reaps are no job.
  std::erase_if(groups, [&](const auto& group) {
    return options_.own_job.empty() && !followed_.contains(group.first) &&
           std::ranges::all_of(group.second, [](const jobs::Process* each) { return each->stat.has_ended; });
  });
  return groups;
}

// A requeued job, or another with the same id, has none of the earlier processes.
bool Accountant::goes_on(const Followed& job) const {
  return std::ranges::any_of(job.processes, [&](const auto& each) {
    const auto process = table_.processes().find(each.first);
    return process != table_.processes().end() && process->second.stat.start_ticks == each.second;
  });
}

Accountant::Followed Accountant::begin(const Key& key, const Processes& processes, double uptime) const {
  const auto* const oldest = *std::ranges::min_element(
      processes, {}, [](const jobs::Process* each) { return each->stat.start_ticks; });
  Followed job{.account = {key.first, key.second, options_.host, boot_id_},
               .start_uptime = std::min(seconds_of_ticks(oldest->stat.start_ticks), uptime - 0.001)};
  const double age = uptime - job.start_uptime;
  const double started = seconds_on(CLOCK_REALTIME) - age;
  job.account.started_ms = static_cast<std::int64_t>(1000 * started);
  std::optional<Account> earlier = options_.find_earlier && job.start_uptime < start_uptime_
                                       ? options_.find_earlier(key.first, key.second)
                                       : std::nullopt;
  const bool resumes =
      earlier && !earlier->has_ended && earlier->boot_id == boot_id_ && started < earlier->last_seen();
  if (resumes) {
    job.account = std::move(*earlier);
    job.start_uptime -= started - static_cast<double>(job.account.started_ms) / 1000;
  }
  if (resumes || age > kOldestAtFirstSight) {
    job.stopwatch.lap({processes, 0, uptime, kOther});
    job.account.add(uptime - job.start_uptime, {});
  }
  return job;
}

// A page is waited for because memory is short, or else because it is read for the first time.
Part Accountant::judge_waits_for_pages() {
  const auto has_such_thread = [](const auto& each) {
    return std::ranges::count(each.second.threads, jobs::Activity::page, &jobs::Thread::activity) > 0;
  };
  if (pages_read_back_ && std::ranges::none_of(table_.processes(), has_such_thread)) return kMemory;
  const double now = collectors::sum_of_counters(vmstat_.read("", "/proc/vmstat").value_or(""),
                                                 {"pswpin", "workingset_refault", "workingset_refault_file"});
  if (std::exchange(pages_read_back_, now).value_or(now) < now) return kMemory;
  const bool is_a_disk_busy = std::ranges::any_of(shares_.disks, [](const jobs::DiskShares& disk) {
    return disk.figures && disk.figures->busy_percent >= 5;
  });
  return !is_a_disk_busy &&
                 collectors_.use<collectors::NfsLoad>().of_all(&collectors::NfsFigures::await_ms).value > 0
             ? kNfs
             : kDisk;
}

std::vector<health::Finding> Accountant::check_health() {
  constexpr Duration kPeriod = std::chrono::seconds{15};
  if (followed_.empty()) health_.reset();
  if (!health_ && std::ranges::any_of(followed_, [](const auto& each) {
        return each.second.account.seconds >= kYoungSeconds;
      })) {
    settings::CollectorSettings settings = collectors_.settings();
    // The site's programs are the ELIM's to run.
    std::erase_if(settings.health_rows, [](const settings::HealthRow& row) {
      return equal_ignoring_case(row.check, health::kProgramCheck.name);
    });
    settings.health_clear_time = {};
    health_.emplace(settings, collectors_.warn(), kPeriod);
  }
  if (health_ && Clock::now() >= health_->deadline())
    health_->advance("", Clock::now(), std::chrono::milliseconds{20});
  return health_ ? health_->faults() : std::vector<health::Finding>{};
}

// One job at a time, and seldom enough to cost next to nothing.
void Accountant::look_at_pages(const std::map<Key, Processes>& groups) {
  constexpr int kPausePerCost = 2000;
  if (!far_memory_.has_several_nodes() || Clock::now() < next_look_at_pages_) return;
  const auto time_since_look = [](const auto& each) {
    return each.second.cpus_in_use.empty() ? 0 : each.second.account.seconds - each.second.pages_seen_at;
  };
  const auto next = std::ranges::max_element(followed_, {}, time_since_look);
  if (next == followed_.end() || time_since_look(*next) < kYoungSeconds) return;
  Followed& job = next->second;
  const Duration before = cpu_time_with_children();
  const std::optional<double> far =
      far_memory_.measure(groups.at(next->first), std::exchange(job.cpus_in_use, {}));
  next_look_at_pages_ = Clock::now() + kPausePerCost * (cpu_time_with_children() - before);
  job.pages_seen_at = job.account.seconds;
  job.far_percent = far.value_or(0);
  if (!far) job.account.unseen.insert(kUnseenPages);
}

void Accountant::count(Followed& job, const Stopwatch::Look& look, Causes& causes,
                       const std::vector<health::Finding>& faults) {
  Account& account = job.account;
  account.slots = std::max(account.slots, table_.jobs().at(account.job).slots);
  const Lap lap = job.stopwatch.lap(look);
  const pid_t some_process =
      lap.blocked.empty() ? (lap.busy.empty() ? look.processes.front()->stat.pid : lap.busy.front()->id)
                          : lap.blocked.front().process->stat.pid;
  std::vector<Episode> episodes = causes.of(account, some_process, lap, job.memory);
  for (const jobs::Thread* thread : lap.busy) job.cpus_in_use.add(thread->last_cpu);
  if (job.far_percent >= kLeastFarPercent && lap.times.work[kRunning] > 0)
    episodes.push_back({.cause = Cause::numa,
                        .lost = std::min(look.seconds, lap.times.work[kRunning]),
                        .level = job.far_percent});
  for (const health::Finding& fault : faults) {
    if (fault.subject.check != "start")
      episodes.push_back({.cause = Cause::health,
                          .subject = fault.subject.text(),
                          .culprit = fault.found,
                          .lost = look.seconds});
  }
  if (lap.lacks_cpu_waits) account.unseen.insert(kUnseenCpuWaits);
  if (lap.has_hidden_waits) account.unseen.insert(kUnseenBlockers);
  if (account.slices.empty() &&
      std::ranges::all_of(look.processes, [](const jobs::Process* each) { return each->stat.has_ended; })) {
    account.unseen.insert(kUnseenStates);
    episodes.clear();
  }
  account.add(account.seconds + look.seconds, lap.times, std::move(episodes));
}

std::vector<Account> Accountant::sample(const std::optional<std::vector<health::Finding>>& faults) {
  const Duration before = cpu_time_with_children();
  collectors_.collect("", Clock::now());
  shares_ = monitor_->refresh();
  const double uptime = seconds_on(CLOCK_BOOTTIME);
  const std::map<Key, Processes> groups = group_processes();

  std::vector<Account> ended;
  for (auto job = followed_.begin(); job != followed_.end();) {
    const bool has_ended =
        !groups.contains(job->first) || (options_.own_job.empty() && !goes_on(job->second));
    if (has_ended) ended.emplace_back(std::move(job->second.account)).has_ended = true;
    job = has_ended ? followed_.erase(job) : std::next(job);
  }
  const std::vector<health::Finding> known_faults = faults ? *faults : check_health();
  const Part waits_for_pages = groups.empty() ? kOther : judge_waits_for_pages();
  Causes causes{table_, *monitor_, shares_, disks(), collectors_.use<collectors::NfsLoad>()};
  for (const auto& [key, processes] : groups) {
    const auto known = followed_.find(key);
    Followed& job = known != followed_.end()
                        ? known->second
                        : followed_.emplace(key, begin(key, processes, uptime)).first->second;
    if (const double seconds = uptime - job.start_uptime - job.account.seconds; seconds > 1e-4)
      count(job, {processes, seconds, uptime, waits_for_pages}, causes, known_faults);
    job.processes.clear();
    for (const jobs::Process* process : processes) {
      if (!process->stat.has_ended) job.processes.emplace_back(process->stat.pid, process->stat.start_ticks);
    }
  }
  cost_ += (cpu_time_with_children() - before - cost_) / 2;
  look_at_pages(groups);
  return ended;
}

}  // namespace nodeward::accounts
