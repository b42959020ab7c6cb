#include "collectors/accounts/stopwatch.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace nodeward::accounts {
namespace {

using jobs::Activity;

std::optional<Part> part_of(Activity activity, Part waits_for_pages) {
  switch (activity) {
    case Activity::disk:
      return kDisk;
    case Activity::nfs:
      return kNfs;
    case Activity::memory:
      return kMemory;
    case Activity::page:
      return waits_for_pages;
    case Activity::other:
    case Activity::hidden:
      return kOther;
    default:
      return std::nullopt;
  }
}

double seconds_between(std::uint64_t before_ns, std::uint64_t now_ns) {
  return static_cast<double>(now_ns - std::min(before_ns, now_ns)) / 1e9;
}

}  // namespace

double seconds_of_ticks(std::uint64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

// The kernel counts a wait for a CPU only when it ends. But a thread that is ready at both looks may have
// slept between them, so if it has run, only a little is taken on trust.
double Stopwatch::Known::count_wait(const Known& old, double not_running) {
  constexpr double kMostOnTrust = 0.2;
  const double counted = seconds_between(old.wait_ns, wait_ns);
  const double wait = std::max(0.0, counted - old.wait_in_advance);
  wait_in_advance = std::max(0.0, old.wait_in_advance - counted);
  if (!is_ready || !old.is_ready) return wait;
  const double more = std::max(
      0.0, std::min(not_running - wait, run_ns == old.run_ns ? not_running : kMostOnTrust - wait_in_advance));
  wait_in_advance += more;
  return wait + more;
}

Stopwatch::Known Stopwatch::count_thread(const jobs::Process& process, const jobs::Thread& thread,
                                         const Look& look, Lap& lap) {
  const auto found = threads_.find(thread.id);
  const bool is_young = found == threads_.end() || found->second.start_ticks != thread.start_ticks;
  const Known old = is_young ? Known{} : found->second;
  const bool is_waiting = thread.activity != Activity::running && thread.activity != Activity::ended;
  Known known{thread.start_ticks,
              thread.run_ns,
              thread.wait_ns,
              0,
              is_waiting ? thread.activity : old.last_wait,
              thread.activity == Activity::ended,
              thread.activity == Activity::running && thread.has_times};
  // One that has only now been found to be the job's has a past that is not of this interval.
  if (old.has_ended || (is_young && look.uptime - seconds_of_ticks(thread.start_ticks) > look.seconds + 1))
    return known;

  const double run = seconds_between(old.run_ns, thread.run_ns);
  const double wait = known.count_wait(old, old.unexplained + look.seconds - run);
  lap.times.work[kRunning] += run;
  lap.times.work[kCpu] += wait;
  if (run > 0 || thread.activity == Activity::running) lap.busy.push_back(&thread);
  double off = old.unexplained + look.seconds - run - wait;
  if (is_young) off = !is_waiting ? 0 : threads_.empty() ? off : look.seconds;
  // Of one that has only just woken, a later look tells how long it has waited.
  if (off < 0 || (thread.activity == Activity::running && run == 0)) {
    known.unexplained = off;
  } else if (const auto part = part_of(known.last_wait, look.waits_for_pages); part && off > 0) {
    lap.times.work[*part] += off;
    lap.blocked.push_back({&process, &thread, *part, off});
    lap.has_hidden_waits |= known.last_wait == Activity::hidden;
  } else if (known.last_wait == Activity::suspended) {
    lap.times.suspended = std::max(lap.times.suspended, off);
  }
  return known;
}

void Stopwatch::count_unseen_children(const Look& look, Lap& lap) {
  double cpu_seconds = 0;
  double faults = 0;
  for (const jobs::Process* process : look.processes) {
    cpu_seconds += seconds_of_ticks(process->stat.cpu_ticks);
    faults += static_cast<double>(process->stat.major_faults);
  }
  lap.major_faults = std::max(0.0, faults - std::exchange(faults_, faults));
  std::array<double, kPartNames.size()>& work = lap.times.work;
  // An orphan takes its time away when it ends. A child's time may be missing too, but only until the next
  // look.
  const double rounding = 2 * seconds_of_ticks(look.processes.size());
  const double change = cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds) - work[kRunning];
  if (unseen_cpu_seconds_ >= -rounding) {
    unseen_cpu_seconds_ += change;
  } else {
    const bool has_come_back = change > -unseen_cpu_seconds_ / 2;
    unseen_cpu_seconds_ = has_come_back ? std::max(unseen_cpu_seconds_ + change, -rounding) : change;
  }
  const double unseen = std::max(0.0, unseen_cpu_seconds_);
  unseen_cpu_seconds_ -= unseen;
  work[kRunning] += unseen;
  work[kCpu] += unseen_waits_.estimate(look.processes, lap.times, unseen);
  if (unseen_cpu_seconds_ < -rounding) guess_lost_work(lap.times);
}

// The time that has gone hides what the children did in this lap. That is no sign of a pause, so the job is
// taken to have gone on as before.
void Stopwatch::guess_lost_work(Times& times) {
  if (last_.seen <= 0) return;
  const double factor = std::max(0.0, times.seen - times.all_work()) / last_.seen;
  for (const Part part : {kRunning, kCpu}) times.work[part] += factor * last_.work[part];
  unseen_cpu_seconds_ -= factor * last_.work[kRunning];
}

Lap Stopwatch::lap(const Look& look) {
  Lap lap;
  std::unordered_map<pid_t, Known> now;
  now.reserve(threads_.size());
  bool has_times = false;
  for (const jobs::Process* process : look.processes) {
    for (const jobs::Thread& thread : process->threads) {
      now.emplace(thread.id, count_thread(*process, thread, look, lap));
      has_times |= thread.has_times;
    }
  }
  const auto earlier = std::exchange(threads_, std::move(now));
  Times& times = lap.times;
  times.seen = look.seconds;
  count_unseen_children(look, lap);
  lap.lacks_cpu_waits = !has_times && times.work[kRunning] > 0;
  // Threads that work at the same time would hide a pause, but no more than that can be known.
  times.idle = std::max(0.0, look.seconds - times.all_work());
  times.suspended = std::min(times.suspended, times.idle);
  // A thread that was blocked has taken its last wait with it. That time was no sleep.
  for (const auto& [id, old] : earlier) {
    const std::optional<Part> part = part_of(old.last_wait, look.waits_for_pages);
    if (part && !old.is_ready && !old.has_ended && !threads_.contains(id))
      times.work[*part] += std::exchange(times.idle, times.suspended) - times.suspended;
  }
  last_ = times;
  return lap;
}

}  // namespace nodeward::accounts
