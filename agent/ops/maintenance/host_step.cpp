#include "agent/ops/maintenance/host_step.hpp"

#include "agent/base/text.hpp"

namespace nodeward::maintenance {
namespace {

using namespace std::chrono_literals;
using Kind = Action::Kind;
using backends::OtherJob;
using backends::TaggedJob;

constexpr int kMaxRefusals = 5;
constexpr std::size_t kMaxBlockersShown = 3;
// An idle host whose hold has not started by then no longer keeps holds from the other hosts.
constexpr Duration kHoldStartTime = 30s;
// A job that has just ended may still be counted for a moment.
constexpr Duration kSettlingTime = 15s;

constexpr Duration kLongestStaleness = 300s;  // that LSF allows

// In rounds. Asking sooner whether a host has rebooted would only leave failed jobs.
constexpr int kRoundsForReboot = 6;

bool is_running_hold(const TaggedJob& job) { return job.is_hold && job.has_started; }

std::string close_reason(const RolloutPlan& plan) {
  return plan.origin.empty() ? "maintenance" : "maintenance from " + plan.origin;
}

std::string describe_close(const std::string& comment) {
  return comment.empty() ? "closed by someone else" : "closed by someone else: " + comment;
}

}  // namespace

bool is_in_another_rollout(const backends::HostStatusView& view) {
  const auto close = backends::find_rollout_close(view.other_close.value_or(""));
  return close && !close->has_failed;
}

std::string describe_blockers(const backends::HostStatusView& view) {
  if (!view.is_up) return "the host is unavailable";
  if (is_in_another_rollout(view)) return "another rollout has it";
  std::vector<std::string> names;
  for (const OtherJob& job : std::span{view.jobs}.first(std::min(view.jobs.size(), kMaxBlockersShown))) {
    names.push_back(job.id.empty() ? "a job that is not listed"
                                   : formatted("job {} of {} ({})", job.id, job.user, job.state));
  }
  if (view.jobs.size() > names.size()) names.push_back(formatted("{} more", view.jobs.size() - names.size()));
  return join(names, ", ");
}

HostStep::HostStep(Round& round, std::size_t position, const backends::HostStatusView& view,
                   StateMachine::Memory& memory)
    : round_(round),
      plan_(round.rollout.plan),
      position_(position),
      host_(round.rollout.hosts[position]),
      view_(view),
      memory_(memory) {
  if (memory_.step != host_.step) memory_ = {host_.step, round.now.steady, round.now.steady};
}

void HostStep::enter(Step step, std::string detail) {
  host_.step = step;
  host_.since = round_.now.wall;
  host_.detail = std::move(detail);
  host_.is_touched |= step == Step::script;
  memory_ = {step, round_.now.steady, round_.now.steady};
}

void HostStep::act(Kind kind, std::string text) {
  round_.actions.push_back({kind, position_, std::move(text), view_.slots, memory_.remote_steps > 0});
  if (kind == Kind::remote_step) ++memory_.remote_steps;
}

void HostStep::give_up(std::string reason, Step first_remote_step) {
  // The script itself may have opened the host.
  const bool may_close = !view_.other_close || plan_.terms.closes_have_owners;
  if (view_.has_our_close || (host_.is_touched && may_close))
    act(Kind::close, std::string{backends::kFailureMark} + reason);
  host_.first_remote_step = first_remote_step;
  enter(Step::failed, std::move(reason));
  Rollout& rollout = round_.rollout;
  if (++rollout.failures < plan_.max_failures || rollout.mode != Mode::running) return;
  rollout.mode = Mode::paused;
  rollout.pause_reason = formatted("{} failed", host_.host);
}

void HostStep::try_later(const std::string& detail) {
  host_.detail = detail;
  memory_.next_try = round_.now.steady + std::min<Duration>(250ms + time_in_step() / 4, round_.longest_pause);
}

// A remote step that has started may be running the script, so it is never ended. One that looks unstarted
// may have started too, at a site whose files do not show how stale its answers are.
void HostStep::withdraw_unused_jobs() {
  const bool step_may_matter = host_.step == Step::script || memory_.awaits_reply;
  for (const TaggedJob& job : view_.tagged) {
    if (!job.is_hold && job.has_started) continue;
    const TimePoint since = memory_.unstarted_since.emplace(job.id, round_.now.steady).first->second;
    if (job.is_hold || !step_may_matter || round_.now.steady - since > kLongestStaleness)
      act(Kind::withdraw, job.id);
  }
}

bool HostStep::has_hold() const { return std::ranges::any_of(view_.tagged, &TaggedJob::is_hold); }

bool HostStep::is_hold_stuck() const {
  return has_hold() && memory_.idle_since && round_.now.steady - *memory_.idle_since >= kHoldStartTime;
}

void HostStep::learn(const Outcome& outcome) {
  if (outcome.step != host_.step || outcome.kind == Kind::withdraw) return;
  if (outcome.kind != Kind::remote_step) return learn_refusal(outcome);
  memory_.awaits_reply = false;
  if (host_.step == Step::waiting) return learn_probe(outcome);
  if (outcome.verdict == Verdict::not_yet || outcome.verdict == Verdict::no_answer)
    return learn_delay(outcome);
  if (outcome.verdict == Verdict::failed || outcome.verdict == Verdict::interrupted)
    return give_up(outcome.detail, host_.step == Step::script ? Step::staging : host_.step);

  if (host_.step == Step::staging) {
    // A pause that came meanwhile still keeps the script from starting.
    if (round_.may_take()) enter(Step::script);
  } else if (host_.step == Step::script) {
    const bool reboots =
        plan_.reboots || plan_.payload.reboots_unseen || outcome.verdict == Verdict::wants_reboot;
    enter(reboots ? Step::rebooting : Step::checking);
  } else {
    enter(host_.step == Step::rebooting ? Step::checking : Step::opening);
  }
}

void HostStep::learn_refusal(const Outcome& outcome) {
  if (host_.step == Step::failed) return;
  try_later(outcome.detail);
  const bool may_pass = outcome.verdict == Verdict::not_yet;
  if (may_pass &&
      (host_.step == Step::waiting || time_in_step() < std::chrono::seconds{plan_.return_seconds}))
    return;
  if (++memory_.refusals < kMaxRefusals) return;
  if (host_.step == Step::waiting && !host_.is_touched) return enter(Step::skipped, outcome.detail);
  const bool has_begun = host_.step >= Step::staging && host_.step <= Step::opening;
  give_up(outcome.detail, has_begun ? std::min(host_.step, Step::checking) : host_.first_remote_step);
}

void HostStep::learn_probe(const Outcome& outcome) {
  memory_.can_read_stage = outcome.verdict == Verdict::passed;
  if (memory_.can_read_stage) return;
  if (outcome.verdict == Verdict::failed || ++memory_.failed_probes == kMaxRefusals)
    return enter(host_.is_touched ? Step::failed : Step::skipped, outcome.detail);
  try_later(outcome.detail);
}

// A limit is tested only after a try, so that every step gets at least one.
void HostStep::learn_delay(const Outcome& outcome) {
  const auto seconds = [](int count) { return std::chrono::seconds{count}; };
  if (!memory_.silent_since) memory_.silent_since = round_.now.steady;
  if (host_.step == Step::rebooting && time_in_step() >= seconds(plan_.return_seconds))
    return give_up(formatted("did not return in {} s: {}", plan_.return_seconds, outcome.detail), host_.step);
  if (host_.step == Step::checking && time_in_step() >= seconds(plan_.check_seconds))
    return give_up(formatted("{}, for {} s", outcome.detail, plan_.check_seconds), host_.step);
  if (host_.step == Step::script && time_in_step() >= seconds(plan_.script_seconds))
    return give_up(formatted("the script has not ended after {} s", plan_.script_seconds), host_.step);
  if (outcome.verdict == Verdict::no_answer && host_.step <= Step::script &&
      round_.now.steady - *memory_.silent_since >= seconds(plan_.return_seconds))
    return give_up(formatted("no answer for {} s: {}", plan_.return_seconds, outcome.detail), host_.step);
  if (outcome.verdict == Verdict::not_yet) memory_.silent_since.reset();
  try_later(outcome.detail);
  if (host_.step == Step::rebooting && plan_.terms.counts_failed_jobs && outcome.verdict == Verdict::not_yet)
    memory_.next_try = round_.now.steady + kRoundsForReboot * round_.longest_pause;
}

void HostStep::proceed() {
  if (host_.step == Step::waiting) return wait();
  withdraw_unused_jobs();
  if (host_.step == Step::opening || host_.step == Step::releasing) return reopen();
  if (!is_out(host_.step)) return;
  if (host_.step <= Step::staging && !round_.may_take()) return step_back();
  if (host_.step <= Step::draining) return drain();
  run_remote_step();
}

void HostStep::wait() {
  const Mode mode = round_.rollout.mode;
  const bool is_idle = view_.is_up && view_.jobs.empty();
  memory_.idle_since = is_idle ? memory_.idle_since.value_or(round_.now.steady) : std::optional<TimePoint>{};
  if (!round_.may_take() || (plan_.terms.holds_may_preempt && !is_idle)) withdraw_unused_jobs();
  if (memory_.refusals == 0)
    host_.detail = round_.may_take()       ? describe_blockers(view_)
                   : mode == Mode::running ? round_.closed_window
                                           : "the rollout is paused";
  if (is_hold_stuck())
    host_.detail = formatted("idle, but our job {} has not started", view_.tagged.front().id);

  const Step left_out = host_.is_touched ? Step::failed : Step::skipped;
  if (mode == Mode::cancelled) {
    if (host_.is_touched) return enter(Step::failed, "cancelled before its retry");
    enter(view_.has_our_close ? Step::releasing : Step::cancelled);
  } else if (round_.may_take() && view_.other_close && !plan_.terms.closes_have_owners) {
    // The host is left out. Our comment would replace that of the other close, and its owner could reopen the
    // host while the script runs.
    enter(left_out, describe_close(*view_.other_close));
  } else if (round_.may_take() && !view_.is_up && !view_.has_our_close && round_.is_past_deadline()) {
    enter(left_out, "unavailable at the deadline");
  }
}

HostStep::Readiness HostStep::readiness() const {
  if (host_.step != Step::waiting) return Readiness::none;
  if (view_.has_our_close) return Readiness::ready;
  if (!view_.is_up || is_in_another_rollout(view_)) return Readiness::none;
  if (view_.jobs.empty() &&
      (view_.other_close || view_.takes_no_jobs || std::ranges::any_of(view_.tagged, is_running_hold)))
    return Readiness::ready;
  const bool is_idle = memory_.idle_since.has_value();
  if (round_.is_past_deadline()) return is_idle ? Readiness::ready : Readiness::overdue;
  if (is_idle) return is_hold_stuck() ? Readiness::busy : Readiness::idle;
  // A hold would start on a host whose jobs are only suspended, and would have to be given back.
  const bool is_hopeless =
      plan_.terms.holds_may_preempt || std::ranges::any_of(view_.jobs, &OtherJob::is_suspended);
  return is_hopeless || view_.other_close || view_.takes_no_jobs ? Readiness::none : Readiness::busy;
}

bool HostStep::is_out_of_service() const {
  return is_out(host_.step) || (host_.step == Step::failed && (view_.has_our_close || !view_.is_up));
}

void HostStep::explain_wait(const std::string& reason) {
  if (host_.detail.empty()) host_.detail = reason;
}

void HostStep::take() {
  const bool reads_stage = !plan_.payload.stage_path.empty() && !plan_.terms.delivers_files &&
                           host_.first_remote_step == Step::staging;
  if (reads_stage && !memory_.can_read_stage && !view_.has_our_close) {
    has_turn_ = true;
    explain_wait("it is reading the --stage directory");
    if (may_try() && !std::exchange(memory_.awaits_reply, true)) act(Kind::remote_step);
    return;
  }
  enter(Step::closing);
  act(Kind::close, close_reason(plan_));
}

bool HostStep::ask_for_gap() {
  explain_wait("idle; the scheduler has yet to start our job");
  if (has_hold() || !may_try()) return false;
  if (memory_.idle_since) memory_.idle_since = round_.now.steady;
  act(Kind::hold);
  return true;
}

void HostStep::give_back() {
  if (host_.step != Step::waiting) return;
  if (has_hold()) memory_.refusals = 0;
  if (!round_.may_take() || has_turn_) return;
  for (const TaggedJob& job : view_.tagged) {
    if (is_running_hold(job)) act(Kind::withdraw, job.id);
  }
}

// Returns whether the host is closed. If somebody has opened it under us, it is closed again.
bool HostStep::keep_closed() {
  if (view_.has_our_close || (view_.other_close && !plan_.terms.closes_have_owners)) return true;
  if (may_try()) act(Kind::close, close_reason(plan_));
  return false;
}

void HostStep::drain() {
  if (!view_.is_up) {
    host_.detail = describe_blockers(view_);
    if (time_in_step() >= std::chrono::seconds{plan_.return_seconds})
      give_up(host_.detail, host_.first_remote_step);
    return;
  }
  if (!keep_closed()) return;
  if (host_.step == Step::closing) enter(Step::draining);
  host_.detail = describe_blockers(view_);
  if (!view_.jobs.empty()) {
    // The host is not idle after all. Before the deadline, a host is not kept closed to make it idle.
    if (!round_.is_past_deadline() && !host_.is_touched && time_in_step() >= kSettlingTime) step_back();
  } else if (!has_hold()) {
    enter(host_.first_remote_step);
    run_remote_step();
  }
}

void HostStep::step_back() {
  enter(host_.is_touched ? Step::waiting : Step::releasing);
  if (host_.step == Step::releasing) reopen();
}

void HostStep::run_remote_step() {
  if (memory_.awaits_reply) {
    if (view_.is_up) keep_closed();
    return;
  }
  if (!may_try()) return;
  if (!view_.is_up) return learn_delay({.detail = describe_blockers(view_)});
  if (!keep_closed()) return;
  // Somebody may have forced a job onto the host, or opened it for a moment.
  if (!view_.jobs.empty() && host_.step != Step::checking) {
    host_.detail = describe_blockers(view_);
    memory_.entered = round_.now.steady;
    return;
  }
  if (host_.step <= Step::script && !memory_.silent_since) host_.detail.clear();
  memory_.awaits_reply = true;
  act(Kind::remote_step);
}

void HostStep::reopen() {
  // LSF does not show whether a host that is down is closed.
  if (!view_.is_up) {
    host_.detail = describe_blockers(view_);
    if (time_in_step() < std::chrono::seconds{plan_.return_seconds}) return;
    return give_up(host_.detail, host_.is_touched ? Step::checking : Step::staging);
  }
  if (view_.has_our_close) {
    if (may_try()) act(Kind::open);
  } else if (host_.step == Step::opening) {
    enter(Step::done, view_.other_close ? "left " + describe_close(*view_.other_close) : "");
  } else {
    enter(round_.rollout.mode == Mode::cancelled ? Step::cancelled : Step::waiting);
    ++host_.attempt;  // what was staged may be out of date by the next time
  }
}

}  // namespace nodeward::maintenance
