#include "collectors/health/watch.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/rules.hpp"

namespace nodeward::health {

namespace {

std::vector<settings::HealthRow> rows_about(std::string_view check,
                                            const settings::CollectorSettings& settings) {
  std::vector<settings::HealthRow> rows = settings.health_rows;
  std::erase_if(rows, [&](const settings::HealthRow& row) { return !equal_ignoring_case(row.check, check); });
  if (warns_of_everything(settings)) rows.emplace_back();
  // These settings choose what the built-in checks look at.
  if (check == kMountCheck.name) rows.push_back({.item = join(settings.scratch_directories, " ")});
  if (check != kDiskCheck.name) return rows;
  for (const settings::DiskRule& rule : settings.disk_rules) {
    if (rule.counted.value_or(false)) rows.push_back({.item = rule.devices});
  }
  return rows;
}

}  // namespace

Watch::Watch(settings::CollectorSettings settings, Warn log, Duration period, std::string remembered_as)
    : settings_(std::move(settings)),
      log_(std::move(log)),
      period_(period),
      remembered_as_(std::move(remembered_as)),
      verdict_(settings_.health_clear_time),
      warnings_(settings_.health_clear_time, "warning") {
  start_rounds(true);
}

// The programs start first, so that they run while we wait for the built-in checks.
void Watch::start_rounds(bool with_programs) {
  rounds_.remove_if([&](const Round& round) { return with_programs || !round.is_program(); });
  for (const Rule& rule : rules_for(kProgramCheck, settings_)) {
    if (with_programs && rule.expects()) rounds_.emplace_back(settings_, rule, remembered_as_);
  }
  rounds_.emplace_back(settings_, period_);
}

void Watch::change_settings(settings::CollectorSettings settings) {
  const settings::CollectorSettings old = std::exchange(settings_, std::move(settings));
  const auto has_changed = [&](const Subject& subject) {
    return rows_about(subject.check, old) != rows_about(subject.check, settings_);
  };
  verdict_.on_new_settings(settings_.health_clear_time, has_changed);
  warnings_.on_new_settings(settings_.health_clear_time, has_changed);
  start_rounds(has_changed({std::string{kProgramCheck.name}}));
  deadline_ = {};
}

void Watch::advance(const std::string& root, TimePoint now, Duration wait) {
  std::vector<Finding> seen;
  std::vector<Finding> warned_of;
  const std::vector<Finding> unknown_before = std::exchange(unknowns_, {});
  const auto has = [](const std::vector<Finding>& all, const Finding& one) {
    return std::ranges::find(all, one.subject, &Finding::subject) != all.end();
  };
  deadline_ = TimePoint::max();
  for (Round& round : rounds_) {
    round.advance(root, now, wait);
    deadline_ = std::min(deadline_, round.deadline());
    for (const Finding& finding : round.findings()) {
      if (finding.is_warning) {
        warned_of.push_back(finding);
      } else if (finding.kind != Finding::Kind::unknown) {
        seen.push_back(finding);
      } else if (!has(unknowns_, finding)) {
        unknowns_.push_back(finding);
        if (!has(unknown_before, finding)) log_(finding.text());
      }
    }
  }
  // A program's fault need not wait for the answers of other programs.
  const auto is_awaited = [&](const Subject& subject) {
    return std::ranges::any_of(rounds_, [&](const Round& round) { return round.may_yet_close_for(subject); });
  };
  for (Verdict* verdict : {&verdict_, &warnings_}) {
    // Each message is numbered, so that a log which drops repeats keeps them all.
    for (const std::string& change :
         verdict->update(verdict == &verdict_ ? seen : warned_of, now, is_awaited))
      log_(formatted("health change {}: {}", ++changes_, change));
  }
  // Any busy disk has requests in flight at first sight, so that is no reason to wait.
  has_passed_ |=
      std::ranges::all_of(rounds_, &Round::has_verdict) &&
      std::ranges::none_of(verdict_.doubts(), [](const Finding& doubt) { return doubt.progress.empty(); });
}

std::vector<Finding> Watch::faults() const {
  std::vector<Finding> faults = verdict_.faults();
  if (faults.empty() && !has_passed_)
    faults.push_back({{"start"}, "every check to pass once", "some still under way"});
  return faults;
}

std::vector<Finding> Watch::warnings() const {
  std::vector<Finding> warnings = warnings_.faults();
  const std::vector<Finding> faults = verdict_.faults();
  std::erase_if(warnings, [&](const Finding& each) {
    return std::ranges::count(faults, each.subject, &Finding::subject) > 0;
  });
  return warnings;
}

std::vector<Finding> Watch::doubts() const {
  std::vector<Finding> doubts = verdict_.doubts();
  std::ranges::move(warnings_.doubts(), std::back_inserter(doubts));
  return doubts;
}

Examination examine_once(const std::string& root, const settings::CollectorSettings& settings,
                         const std::string& remembered_as) {
  constexpr Duration kPeriod = std::chrono::milliseconds{250};
  Watch watch{settings, [](std::string_view /*returned instead*/) {}, kPeriod, remembered_as};
  const std::string uptime = root.empty() ? "" : read_attribute(root + "/proc/uptime");
  for (;;) {
    watch.advance(root, Clock::now(), kPeriod);
    Examination found{watch.faults(), watch.unknowns(), watch.warnings(), watch.doubts()};
    std::erase_if(found.faults, [](const Finding& fault) { return fault.subject.check == "start"; });
    if (watch.has_all_answers() && found.doubts.empty()) return found;
    const timespec pause = to_timespec(std::max(Duration{}, watch.deadline() - Clock::now()));
    ::nanosleep(&pause, nullptr);
    const bool is_capture = !root.empty() && read_attribute(root + "/proc/uptime") == uptime;
    if (is_capture && watch.has_all_answers() && !watch.has_hung_step()) return found;
  }
}

}  // namespace nodeward::health
