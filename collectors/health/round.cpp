#include "collectors/health/round.hpp"

#include "agent/base/files.hpp"
#include "collectors/health/answer.hpp"
#include "collectors/health/file_system.hpp"
#include "collectors/health/rules.hpp"

namespace nodeward::health {
namespace {

using namespace std::chrono_literals;
using collectors::Prober;

constexpr Duration kSlowPass = 500ms;
constexpr Duration kTimeToKillProgram = 1s;
constexpr Duration kLookAtRunningPass = 100ms;
constexpr Duration kLookAtHungStep = 500ms;

}  // namespace

Round::Round(const settings::CollectorSettings& settings, Duration period)
    : settings_(settings), period_(period), prober_(kSlowPass, Prober::Child::stays) {
  for (const Check* check : kChecks) {
    for (Rule& rule : rules_for(*check, settings)) {
      if (rule.ignores) ignored_.emplace(check->name, rule.item);
      if (!rule.ignores) rules_[check->name].push_back(std::move(rule));
    }
  }
}

Round::Round(const settings::CollectorSettings& settings, const Rule& program, std::string remembered_as)
    : settings_(settings),
      period_(program.period()),
      program_(program),
      remembered_as_(std::move(remembered_as)),
      prober_(program.time_limit() + kTimeToKillProgram, Prober::Child::exits) {
  for (const Rule& rule : rules_for(kProgramCheck, settings)) {
    if (rule.ignores) ignored_.emplace(kProgramCheck.name, rule.item);
  }
}

void Round::advance(const std::string& root, TimePoint now, Duration wait) {
  const bool starts = !prober_.is_passing() && now >= next_pass_;
  if (starts) {
    next_pass_ = now + period_;
    plan(root);
    prober_.start_pass(now);
  }
  prober_.follow(starts && !program_ ? wait : Duration{});
  deadline_ = prober_.is_passing() ? now + kLookAtRunningPass : next_pass_;
  gather(now);
}

bool Round::is_ignored(const Subject& subject) const {
  const auto [first, last] = ignored_.equal_range(subject.check);
  return std::any_of(first, last, [&](const auto& row) {
    return row.second.empty() || matches_glob(row.second, subject.item);
  });
}

void Round::plan(const std::string& root) {
  const bool is_new = !planner_ || planner_->root() != root;
  if (is_new) planner_.emplace(root, settings_);
  collectors::MountWatch& mounts = planner_->mount_watch();
  // In such a view the calls on a mount cannot tell that it has turned read-only, so only the list can.
  const bool must_reread = mounts.table().is_read_only_view();
  const std::vector<collectors::Mount> before =
      must_reread ? mounts.table().all() : std::vector<collectors::Mount>{};
  if (must_reread) mounts.forget();
  const bool has_changed =
      !program_ && mounts.refresh(root) && (!must_reread || before != mounts.table().all());
  if (!is_new && !has_changed) return;

  steps_.clear();
  for (const Check* check : kChecks) {
    if ((check == &kProgramCheck) == program_.has_value()) add_steps(*check, *planner_);
  }
  std::vector<collectors::Probe> probes;
  for (const PlannedStep& planned : steps_) {
    const std::string key =
        formatted("{} {} {} {}", root, planned.check->name, planned.step.item, planned.step.mount_id);
    probes.push_back({key, [this, &planned, key] { return run_step(planned, key); }});
  }
  prober_.set_probes(std::move(probes));
}

void Round::add_steps(const Check& check, Inspection& node) {
  const Rules rules = program_ ? Rules{*program_} : rules_[check.name];
  std::vector<Step> steps{
      {program_ ? program_->item : "", [&check, rules](Inspection& seen) { check.run(seen, rules); }}};
  if (check.plan != nullptr) steps = check.plan(node, rules);
  for (Step& step : steps) {
    if (!is_ignored({std::string{check.name}, step.item})) steps_.push_back({&check, std::move(step)});
  }
}

std::string Round::run_step(const PlannedStep& planned, const std::string& key) {
  const std::string note_key = formatted("result for {}: {}", remembered_as_, key);
  const TimePoint began = Clock::now();
  if (!remembered_as_.empty()) {
    const auto note = collectors::ProbeNotes{}.read(note_key);
    if (note && began - note->written < period_) return note->text;
  }
  if (!inspector_) inspector_.emplace(planner_->root(), settings_);
  planned.step.run(*inspector_);
  const std::string answer = encode_answer(inspector_->take_findings(planned.step.item));
  if (!remembered_as_.empty()) collectors::ProbeNotes{}.write(note_key, {began, answer});
  return answer;
}

void Round::gather(TimePoint now) {
  findings_.clear();
  has_all_answers_ = true;
  has_hung_step_ = false;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const PlannedStep& planned = steps_[index];
    const Prober::Outcome& outcome = prober_.outcome(index);
    const Duration stuck_for = outcome.stuck_since ? Clock::now() - *outcome.stuck_since : Duration{};
    has_all_answers_ &= outcome.answer || !outcome.failure.empty() || stuck_for >= kPatience;
    if (outcome.stuck_since) {
      has_hung_step_ = true;
      if (stuck_for < 2 * kPatience) deadline_ = std::min(deadline_, now + kLookAtHungStep);
      if (auto finding = judge_hang(planned, stuck_for, now)) findings_.push_back(std::move(*finding));
    }
    if (!outcome.failure.empty())
      findings_.push_back({{std::string{planned.check->name}, printable(planned.step.item)},
                           "",
                           outcome.failure,
                           Finding::Kind::unknown});
    for (Finding& finding : decode_answer(outcome.answer.value_or(""), planned.check->name, outcome.asked)) {
      if (!is_ignored(finding.subject)) findings_.push_back(std::move(finding));
    }
  }
  if (!settings_.unreadable.empty())
    findings_.push_back({{"settings"}, "", settings_.unreadable, Finding::Kind::unknown});
  if (const auto& failure = planner_->mount_watch().failure(); failure && !is_ignored({"mount"}))
    findings_.push_back({{"mount"}, "", failure->message, Finding::Kind::unknown});
}

std::optional<Finding> Round::judge_hang(const PlannedStep& planned, Duration stuck_for,
                                         TimePoint now) const {
  const Step& step = planned.step;
  Finding finding{{std::string{planned.check->name}, printable(step.item)},
                  "an answer",
                  "it hung",
                  Finding::Kind::sign,
                  "",
                  now - stuck_for,
                  now};
  if (!step.is_fault_to_hang) {
    // Where there is a device to watch, the step of that file system judges the hang.
    const bool is_judged =
        !step.device.empty() && planner_->mount_table().is_reached_without_server(step.item);
    finding.kind = Finding::Kind::unknown;
    return stuck_for >= kPatience && !is_judged ? std::optional{finding} : std::nullopt;
  }
  if (!step.device.empty()) {
    finding.progress =
        std::to_string(completed_requests(read_attribute(planner_->root() + counters_path(step.device))));
    finding.first_seen = now;
  }
  return finding;
}

}  // namespace nodeward::health
