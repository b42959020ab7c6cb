#include "collectors/health/watch.hpp"

#include "agent/base/files.hpp"
#include "collectors/health/rules.hpp"

namespace nodeward::health {

Watch::Watch(settings::CollectorSettings settings, Warn log, Duration period,
             const std::string& remembered_as)
    : settings_(std::move(settings)), log_(std::move(log)), verdict_(settings_.health_clear_time) {
  // The programs start first, so that they run while we wait for the built-in checks.
  for (const Rule& rule : rules_for(kProgramCheck, settings_)) {
    if (!rule.ignores) rounds_.emplace_back(settings_, rule, remembered_as);
  }
  rounds_.emplace_back(settings_, period);
}

void Watch::advance(const std::string& root, TimePoint now, Duration wait) {
  std::vector<Finding> seen;
  const std::vector<Finding> unknown_before = std::exchange(unknowns_, {});
  const auto has = [](const std::vector<Finding>& all, const Finding& one) {
    return std::ranges::find(all, one.subject, &Finding::subject) != all.end();
  };
  deadline_ = TimePoint::max();
  for (Round& round : rounds_) {
    round.advance(root, now, wait);
    deadline_ = std::min(deadline_, round.deadline());
    for (const Finding& finding : round.findings()) {
      if (finding.kind != Finding::Kind::unknown) {
        seen.push_back(finding);
      } else if (!has(unknowns_, finding)) {
        unknowns_.push_back(finding);
        if (!has(unknown_before, finding)) log_(finding.text());
      }
    }
  }
  // Each message is numbered, so that a log which drops repeats keeps them all.
  for (const std::string& change : verdict_.update(seen, now))
    log_(formatted("health change {}: {}", ++changes_, change));
  // Any busy disk has requests in flight at first sight, so that is no reason to wait.
  has_passed_ |= has_all_answers() && std::ranges::none_of(verdict_.doubts(), [](const Finding& doubt) {
                   return doubt.progress.empty();
                 });
}

std::vector<Finding> Watch::faults() const {
  std::vector<Finding> faults = verdict_.faults();
  if (faults.empty() && !has_passed_)
    faults.push_back({{"start"}, "every check to pass once", "some still under way"});
  return faults;
}

Examination examine_once(const std::string& root, const settings::CollectorSettings& settings,
                         const std::string& remembered_as) {
  constexpr Duration kPeriod = std::chrono::milliseconds{250};
  Watch watch{settings, [](std::string_view /*returned instead*/) {}, kPeriod, remembered_as};
  const std::string uptime = root.empty() ? "" : read_attribute(root + "/proc/uptime");
  for (;;) {
    watch.advance(root, Clock::now(), kPeriod);
    const Verdict& verdict = watch.verdict();
    if (watch.has_all_answers() && verdict.doubts().empty()) return {verdict.faults(), watch.unknowns()};
    const timespec pause = to_timespec(std::max(Duration{}, watch.deadline() - Clock::now()));
    ::nanosleep(&pause, nullptr);
    const bool is_capture = !root.empty() && read_attribute(root + "/proc/uptime") == uptime;
    if (is_capture && watch.has_all_answers() && !watch.has_hung_step())
      return {verdict.faults(), watch.unknowns(), verdict.doubts()};
  }
}

}  // namespace nodeward::health
