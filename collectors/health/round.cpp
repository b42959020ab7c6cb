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
  for (const Check* check : kChecks) add_rules(*check);
}

Round::Round(const settings::CollectorSettings& settings, const Rule& program, std::string remembered_as)
    : settings_(settings),
      period_(program.period()),
      program_(program),
      remembered_as_(std::move(remembered_as)),
      prober_(program.time_limit() + kTimeToKillProgram, Prober::Child::exits) {
  add_rules(kProgramCheck);
}

void Round::add_rules(const Check& check) {
  if (warns_of_everything(settings_)) softened_.emplace(check.name, "");
  for (Rule& rule : rules_for(check, settings_)) {
    if (rule.ignores) ignored_.emplace(check.name, rule.item);
    if (rule.softens) softened_.emplace(check.name, rule.item);
    if (rule.expects()) rules_[check.name].push_back(std::move(rule));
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

bool Round::matches(const Patterns& patterns, const Subject& subject) {
  const auto [first, last] = patterns.equal_range(subject.check);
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
    if ((check == &kProgramCheck) != program_.has_value()) continue;
    add_steps(*check, false);
    add_steps(*check, true);
  }
  std::vector<collectors::Probe> probes;
  for (const PlannedStep& planned : steps_) {
    const std::string key = formatted("{} {} {} {}{}", root, planned.check->name, planned.step.item,
                                      planned.step.mount_id, planned.warns ? " warn" : "");
    probes.push_back({key, [this, &planned, key] { return run_step(planned, key); }});
  }
  prober_.set_probes(std::move(probes));
}

// The rows that only warn get steps of their own. So they cannot weaken what is checked without them.
void Round::add_steps(const Check& check, bool warns) {
  Rules rules = program_ ? Rules{*program_} : rules_[check.name];
  std::erase_if(rules, [&](const Rule& rule) { return rule.warns != warns; });
  if (rules.empty() && (warns || program_)) return;
  std::vector<Step> steps{
      {program_ ? program_->item : "", [&check, rules](Inspection& seen) { check.run(seen, rules); }}};
  if (check.plan != nullptr) steps = check.plan(*planner_, rules);
  for (Step& step : steps) {
    const bool is_built_in = check.plan != nullptr && std::ranges::count(rules, step.item, &Rule::item) == 0;
    if (!(warns && is_built_in) && !matches(ignored_, {std::string{check.name}, step.item}))
      steps_.push_back({&check, std::move(step), warns});
  }
}

void Round::add_finding(Finding finding, const PlannedStep& planned) {
  if (matches(ignored_, finding.subject)) return;
  finding.is_warning |= planned.warns || matches(softened_, finding.subject);
  findings_.push_back(std::move(finding));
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
  has_all_answers_ = has_verdict_ = true;
  has_hung_step_ = false;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const PlannedStep& planned = steps_[index];
    const Prober::Outcome& outcome = prober_.outcome(index);
    const Duration stuck_for = outcome.stuck_since ? Clock::now() - *outcome.stuck_since : Duration{};
    const bool has_answer = outcome.answer || !outcome.failure.empty() || stuck_for >= kPatience;
    has_all_answers_ &= has_answer;
    has_verdict_ &= has_answer || planned.warns ||
                    matches(softened_, {std::string{planned.check->name}, planned.step.item});
    if (outcome.stuck_since) {
      has_hung_step_ = true;
      if (stuck_for < 2 * kPatience) deadline_ = std::min(deadline_, now + kLookAtHungStep);
      if (auto finding = judge_hang(planned, stuck_for, now)) add_finding(std::move(*finding), planned);
    }
    if (!outcome.failure.empty())
      add_finding({{std::string{planned.check->name}, printable(planned.step.item)},
                   "",
                   outcome.failure,
                   Finding::Kind::unknown},
                  planned);
    for (Finding& finding : decode_answer(outcome.answer.value_or(""), planned.check->name, outcome.asked))
      add_finding(std::move(finding), planned);
  }
  if (!settings_.unreadable.empty())
    findings_.push_back({{"settings"}, "", settings_.unreadable, Finding::Kind::unknown});
  if (const auto& failure = planner_->mount_watch().failure(); failure && !matches(ignored_, {"mount"}))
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
