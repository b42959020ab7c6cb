#include "collectors/accounts/unseen_waits.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

namespace nodeward::accounts {
namespace {

constexpr double kFading = 0.95;

// A look takes a moment, in which a short child may end. Its parent is then seen to wait for no one, and
// stands for that child.
double count_ready_threads(std::span<const jobs::Process* const> processes) {
  std::unordered_set<pid_t> parents;
  for (const jobs::Process* process : processes) {
    if (!process->stat.has_ended) parents.insert(process->stat.parent);
  }
  double ready = 0;
  for (const jobs::Process* process : processes) {
    for (const jobs::Thread& thread : process->threads) {
      if (thread.activity == jobs::Activity::running ||
          (thread.activity == jobs::Activity::awaits_child && !parents.contains(process->stat.pid)))
        ++ready;
    }
  }
  return ready;
}

}  // namespace

double UnseenWaits::estimate(std::span<const jobs::Process* const> processes, const Times& lap,
                             double unseen_run) {
  if (lap.seen <= 0) return 0;
  const double run = lap.work[kRunning];
  const double ready_now = count_ready_threads(processes);
  const double ready_before = std::exchange(last_ready_, ready_now);
  looks_ = kFading * looks_ + 1;
  ready_looks_ = kFading * ready_looks_ + std::min(1.0, ready_now);
  ready_threads_ = kFading * ready_threads_ + ready_now;
  running_threads_ = kFading * running_threads_ + run / lap.seen;
  if (unseen_run <= 0 || ready_looks_ <= 0) return 0;

  // The share of its time in which the job has work. One standard error is taken off, so that a few lucky
  // looks do not turn sleep into a wait.
  const double seen_share = ready_looks_ / looks_;
  const double share = seen_share - std::sqrt(seen_share * (1 - seen_share) / looks_);
  const double width = ready_threads_ / ready_looks_;
  const double ready_per_run = share * width * looks_ / running_threads_;
  // The averages lag when the job or its neighbours change, so the looks at the ends of this lap bound them.
  const double ready_seconds = std::clamp(run * ready_per_run, lap.seen * share * std::min(width, ready_now),
                                          lap.seen * std::max({1.0, ready_before, ready_now}));
  // Where the threads that were seen did most of the work, their counts are better than any estimate.
  return std::min(1.0, 2 * unseen_run / run) * std::max(0.0, ready_seconds - run - lap.work[kCpu]);
}

}  // namespace nodeward::accounts
