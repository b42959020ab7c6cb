#include "collectors/health/verdict.hpp"

#include <algorithm>
#include <set>

#include "agent/base/format.hpp"

namespace nodeward::health {

void Verdict::on_new_settings(Duration clear_time, const std::function<bool(const Subject&)>& is_outdated) {
  clear_time_ = clear_time;
  for (auto& [subject, fault] : faults_) fault.is_outdated |= is_outdated(subject);
}

std::vector<std::string> Verdict::update(const std::vector<Finding>& seen, TimePoint now,
                                         const std::function<bool(const Subject&)>& is_awaited) {
  std::vector<std::string> changes;
  std::map<Subject, Sign> signs;
  std::set<Subject> confirmed;
  for (const Finding& finding : seen) {
    Sign sign{finding};
    if (const auto earlier = signs_.find(finding.subject); earlier != signs_.end()) {
      const bool is_same = earlier->second.finding.progress == finding.progress;
      if (is_same) sign.finding.first_seen = std::min(finding.first_seen, earlier->second.finding.first_seen);
      sign.has_progressed = earlier->second.has_progressed || !is_same;
    }
    const bool counts =
        finding.kind != Finding::Kind::sign || finding.last_seen - sign.finding.first_seen >= kPatience;
    signs.emplace(finding.subject, std::move(sign));
    if (!counts || !confirmed.insert(finding.subject).second) continue;
    if (faults_.insert_or_assign(finding.subject, Fault{finding}).second)
      changes.push_back(formatted("new {}: {}", noun_, finding.text()));
  }
  signs_ = std::move(signs);
  for (auto at = faults_.begin(); at != faults_.end();) {
    std::optional<TimePoint>& gone_since = at->second.gone_since;
    if (!confirmed.contains(at->first)) gone_since = gone_since.value_or(now);
    const bool is_void = at->second.is_outdated && !signs_.contains(at->first);
    const bool clears =
        gone_since && (is_void || now - *gone_since >= clear_time_) && !(is_awaited && is_awaited(at->first));
    if (clears) changes.push_back("cleared: " + at->second.finding.text());
    at = clears ? faults_.erase(at) : std::next(at);
  }
  return changes;
}

std::vector<Finding> Verdict::faults() const {
  std::vector<Finding> all;
  all.reserve(faults_.size());
  for (const auto& [subject, fault] : faults_) all.push_back(fault.finding);
  return all;
}

std::vector<Finding> Verdict::doubts() const {
  std::vector<Finding> all;
  for (const auto& [subject, sign] : signs_) {
    if (!sign.has_progressed && !faults_.contains(subject)) all.push_back(sign.finding);
  }
  return all;
}

}  // namespace nodeward::health
