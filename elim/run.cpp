#include "elim/run.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/uptime.hpp"
#include "elim/cadence.hpp"
#include "elim/explain.hpp"
#include "elim/process_state.hpp"
#include "elim/reporter.hpp"
#include "elim/settings_watch.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::elim {
namespace {

constexpr int kWriteFailed = 1;

class LineWriter {
 public:
  // One write, of at most PIPE_BUF bytes, so the LIM never sees part of a line.
  Result<> write(std::span<const Pair> pairs) {
    // Pairs that did not fit lead the next line; meanwhile the LIM keeps their old values.
    const std::size_t taken = compose_line(pairs, first_, line_);
    first_ = taken < pairs.size() ? (first_ + taken) % pairs.size() : 0;
    const ssize_t written = ::write(STDOUT_FILENO, line_.data(), line_.size());
    if (written == static_cast<ssize_t>(line_.size()) || stop_requested()) return Ok{};
    return written < 0 ? fail_errno("cannot write to standard output")
                       : fail("standard output took half a line");
  }

 private:
  std::string line_;
  std::size_t first_ = 0;
};

class Waiter {
 public:
  // Returns early for a signal or a sibling's output, and fails as soon as stdout loses its reader.
  Result<> wait(TimePoint now, TimePoint until, const std::optional<Supervisor>& supervisor) {
    if (supervisor) {
      descriptors_.resize(1);
      supervisor->add_descriptors(descriptors_, now);
      until = std::clamp(supervisor->deadline(now), now, until);
    }
    const timespec timeout = to_timespec(until - now);
    ::ppoll(descriptors_.data(), descriptors_.size(), &timeout, nullptr);
    if (descriptors_.front().revents != 0) return Error{"standard output has no reader", EPIPE};
    return Ok{};
  }

 private:
  std::vector<pollfd> descriptors_{{STDOUT_FILENO, 0, 0}};
};

Reporter::Pace pace_of(const RunPlan& plan) {
  return plan.reports_rises ? Reporter::Pace::with_rises : Reporter::Pace::fixed;
}

void follow_settings(SettingsWatch& settings, TimePoint now, RunPlan& plan, Reporter& reporter,
                     Cadence& cadence, std::optional<Supervisor>& supervisor) {
  // A little early is in time, if the loop is awake anyway.
  if (now + std::chrono::milliseconds{100} < settings.deadline() ||
      !settings.advance(std::max(now, settings.deadline())))
    return;
  plan.use_settings(settings.config());
  reporter.change(plan.indices, plan.config.collecting, pace_of(plan));
  reporter.sample(plan.root, now);
  cadence.restart(plan.interval, now);
  if (supervisor) supervisor->set_silence_limit(plan.config.silence_limit);
}

int after_failed_write(const Error& error, const Warn& warn) {
  // A reader that has gone, be it `head` or a LIM shutting down, is the ordinary end and no problem.
  if (error.code != EPIPE) warn(error.message);
  return kWriteFailed;
}

Result<TimePoint> captured_time(const std::string& root) {
  const std::string path = root + "/proc/uptime";
  const std::string text = NW_TRY(read_file(path));
  constexpr double kLongestSeconds = 4e9;
  const auto seconds = collectors::parse_uptime_seconds(text);
  if (seconds && *seconds >= 0 && *seconds < kLongestSeconds) return TimePoint{from_seconds(*seconds)};
  return fail("{}: expected seconds since boot, found {}", printable(path), quote(trim(text)));
}

}  // namespace

Result<int> serve(RunPlan plan, const std::vector<std::string>& siblings, const Environment& environment,
                  const Warn& warn) {
  Reporter reporter{plan.indices, plan.config.collecting, warn, plan.lim.kind, pace_of(plan)};
  std::optional<Supervisor> supervisor;
  if (!siblings.empty())
    supervisor.emplace(siblings, SiblingRules{plan.site, environment, {}, plan.config.silence_limit, warn},
                       plan.lim);
  const TimePoint start = Clock::now();
  Cadence cadence{plan.interval, plan.lim.kind == Lim::Kind::none ? Duration::zero() : kMinGapUnderLim,
                  start};
  reporter.sample(plan.root, start);
  SettingsWatch settings{plan.config, plan.config_file, environment, plan.host, warn, start};

  const bool idle = plan.serves_nothing_asked();
  Waiter waiter;
  LineWriter writer;
  bool news = false;
  for (long lines = 0; !stop_requested() && lines != plan.line_count;) {
    const TimePoint now = Clock::now();
    news |= supervisor && supervisor->advance(now);
    if (idle && (!supervisor || supervisor->is_finished())) {
      if (plan.lim.abort_status) return *plan.lim.abort_status;
      warn("the LIM asks this host for none of our indices; declare and map diskut and ssdut");
    }
    follow_settings(settings, now, plan, reporter, cadence, supervisor);
    reporter.look(plan.root, now);
    const TimePoint sample_due =
        lines > 0 && reporter.has_news() ? cadence.next_early_sample() : cadence.next_sample();
    const TimePoint due = news ? std::min(sample_due, cadence.next_news(now)) : sample_due;
    if (now < due) {
      const TimePoint next_look = std::min(reporter.next_look(), settings.deadline());
      if (const Result<> waited = waiter.wait(now, std::clamp(next_look, now, due), supervisor); !waited)
        return after_failed_write(waited.error(), warn);
      continue;
    }
    const bool sampling = now >= sample_due;
    if (sampling) reporter.sample(plan.root, now);
    const Result<> written =
        supervisor ? writer.write(supervisor->merged_with(reporter.pairs())) : writer.write(reporter.pairs());
    if (!written) return after_failed_write(written.error(), warn);
    cadence.on_printed(sampling, Clock::now());
    news = false;
    ++lines;
  }
  return 0;
}

Result<int> inspect(const RunPlan& plan, bool explaining, Duration live_interval, const Warn& warn) {
  const bool live = plan.replay.empty();
  const std::vector<std::string> roots = live ? std::vector(2, plan.root) : plan.replay;
  Reporter reporter{plan.indices, plan.config.collecting, warn, plan.lim.kind, Reporter::Pace::replay};
  const auto* disks = explaining ? &reporter.collectors().use<collectors::DiskLoad>() : nullptr;
  const auto* nfs = explaining ? &reporter.collectors().use<collectors::NfsLoad>() : nullptr;
  LineWriter writer;
  TimePoint before;
  for (std::size_t i = 0; i < roots.size() && !stop_requested(); ++i) {
    const timespec pause = to_timespec(live_interval);
    if (live && i > 0 && ::nanosleep(&pause, nullptr) != 0) break;
    const TimePoint now = live ? Clock::now() : NW_TRY(captured_time(roots[i]));
    const Duration elapsed = now - std::exchange(before, now);
    reporter.sample(roots[i], now);
    if (i == 0) continue;
    if (elapsed <= Duration::zero())
      warn(printable(roots[i]) + ": the clock did not advance, so rates are unknown");
    std::vector<health::Finding> faults;
    if (reporter.health() != nullptr) {
      faults = reporter.health()->faults();
      std::ranges::move(reporter.health()->warnings(), std::back_inserter(faults));
    }
    const Result<> written =
        disks != nullptr
            ? print((i > 1 ? "\n" : "") + explain(plan, *disks, *nfs, reporter.pairs(), faults, elapsed))
            : writer.write(reporter.pairs());
    if (!written) return after_failed_write(written.error(), warn);
    if (static_cast<int>(i) == plan.line_count) break;
  }
  return 0;
}

}  // namespace nodeward::elim
