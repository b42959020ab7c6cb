#include "collectors/health/watch.hpp"

#include "agent/base/files.hpp"
#include "collectors/health/rules.hpp"

namespace nodeward::health {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestBuiltInStep = 1s;
constexpr Duration kLookAtRunningPass = 200ms;

}  // namespace

Watch::Watch(settings::CollectorSettings settings, Warn log, Duration period)
    : settings_(std::move(settings)), log_(std::move(log)), verdict_(settings_.health_clear_time) {
  tasks_.push_back({.period = period, .longest_step = kLongestBuiltInStep});
  for (const Check* check : kChecks) {
    if (check->item != Check::Item::command) {
      tasks_.front().round.checks.push_back(check);
      continue;
    }
    for (const Rule& rule : rules_for(*check, settings_)) {
      if (!rule.ignores)
        tasks_.push_back({{{check}, rule}, rule.period(), rule.time_limit() + kLongestBuiltInStep});
    }
  }
}

void Watch::advance(const std::string& root, TimePoint now, Duration wait) {
  std::vector<Finding> seen;
  deadline_ = TimePoint::max();
  for (Task& task : tasks_) {
    for (const auto& pass : task.hung_passes) pass->read({}, now, task.findings);
    std::erase_if(task.hung_passes, [](const auto& pass) { return pass->has_ended(); });
    const bool starts = !task.pass && now >= task.next_pass;
    if (starts) start_pass(task, root, now);
    if (task.pass) follow_pass(task, now, starts && !task.round.only_rule ? wait : Duration{});
    deadline_ = std::min(deadline_, task.pass ? now + kLookAtRunningPass : task.next_pass);
    add_findings(task, now, seen);
  }
  // Each message is numbered, so that a log which drops repeats keeps them all.
  for (const std::string& change : verdict_.update(seen, now))
    log_(formatted("health change {}: {}", ++changes_, change));
  // Any busy disk has requests in flight at first sight, so that is no reason to wait.
  has_passed_ |= has_all_answers() && std::ranges::none_of(verdict_.doubts(), [](const Finding& doubt) {
                   return doubt.progress.empty();
                 });
}

void Watch::start_pass(Task& task, const std::string& root, TimePoint now) {
  std::set<Subject> hung;
  for (const auto& pass : task.hung_passes) hung.insert(pass->step());
  task.next_pass = now + task.period;
  Result<std::unique_ptr<Pass>> pass = Pass::start(task.round, root, settings_, hung, now);
  if (pass) task.pass = std::move(*pass);
  if (pass) return;
  log_("the health checks cannot run: " + pass.error().message);
  task.has_answered = task.has_failed = true;
}

void Watch::follow_pass(Task& task, TimePoint now, Duration wait) {
  task.pass->read(wait, now, task.findings);
  if (task.pass->has_ended()) {
    const std::unique_ptr<Pass> pass = std::move(task.pass);
    task.has_answered = true;
    task.has_failed = !pass->is_complete();
    if (task.has_failed) return log_(formatted("the health checks died at: {}", pass->step().text()));
    std::erase_if(task.findings, [&](const auto& step) { return !pass->has_named(step.first); });
  } else if (!task.pass->step().check.empty() && now - task.pass->step_began() >= task.longest_step) {
    // A new pass takes the steps after it.
    task.hung_passes.push_back(std::move(task.pass));
    task.next_pass = now;
  }
}

void Watch::add_findings(const Task& task, TimePoint now, std::vector<Finding>& seen) {
  for (const auto& pass : task.hung_passes) {
    const TimePoint began = pass->step_began();
    seen.push_back({pass->step(), "an answer", "it hung", true, "", began, now});
    if (began + kPatience > now) deadline_ = std::min(deadline_, began + kPatience);
  }
  for (const auto& [step, findings] : task.findings)
    seen.insert(seen.end(), findings.begin(), findings.end());
}

std::vector<Finding> Watch::faults() const {
  std::vector<Finding> faults = verdict_.faults();
  if (faults.empty() && !has_passed_)
    faults.push_back({{"start"}, "every check to pass once", "some still under way"});
  return faults;
}

Result<Examination> examine_once(const std::string& root, const settings::CollectorSettings& settings) {
  constexpr Duration kPeriod = 250ms;
  std::string last_message;
  Watch watch{settings, [&](std::string_view message) { last_message = message; }, kPeriod};
  const std::string uptime = root.empty() ? "" : read_attribute(root + "/proc/uptime");
  for (;;) {
    watch.advance(root, Clock::now(), kPeriod);
    if (watch.is_blind()) return Error{last_message};
    const Verdict& verdict = watch.verdict();
    if (watch.has_all_answers() && verdict.doubts().empty()) return Examination{verdict.faults()};
    const timespec pause = to_timespec(std::max(Duration{}, watch.deadline() - Clock::now()));
    ::nanosleep(&pause, nullptr);
    const bool is_capture = !root.empty() && read_attribute(root + "/proc/uptime") == uptime;
    if (is_capture && watch.has_all_answers() && !watch.has_hung_step())
      return Examination{verdict.faults(), verdict.doubts()};
  }
}

}  // namespace nodeward::health
