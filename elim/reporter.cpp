#include "elim/reporter.hpp"

namespace nodeward::elim {
namespace {

constexpr Duration kWaitForChecks = std::chrono::milliseconds{20};
constexpr Duration kWaitForChecksInReplay = std::chrono::seconds{5};

}  // namespace

Reporter::Reporter(const std::vector<const Index*>& indices, const settings::CollectorSettings& settings,
                   const Warn& warn, Lim::Kind lim, Pace pace)
    : collectors_(settings, warn), lim_(lim), pace_(pace) {
  change(indices, settings, pace);
}

void Reporter::change(const std::vector<const Index*>& indices, const settings::CollectorSettings& settings,
                      Pace pace) {
  collectors_ = {settings, collectors_.warn()};
  pace_ = pace;
  recent_.reset();
  next_look_at_disks_ = {};
  std::vector<ReportEntry> before = std::exchange(entries_, {});
  bool needs_health = false;
  for (const Index* index : indices) {
    entries_.push_back({index, withdrawal_value({.increasing = index->increasing}, lim_)});
    index->read({collectors_});  // creates its collector before the first sample
    needs_health |= index->name == health::kFaultsIndex || index->name == health::kFailingIndex;
    if (pace == Pace::with_rises && !recent_ && RecentLoad::busy_index_for(*index) != nullptr)
      recent_.emplace(collectors_.settings(), indices);
  }
  // A LIM keeps a value until it is withdrawn.
  for (ReportEntry& old : before) {
    const auto entry = std::ranges::find(entries_, old.index, &ReportEntry::index);
    if (entry != entries_.end()) entry->was_present = old.was_present;
    if (entry == entries_.end() && old.was_present)
      entries_.push_back(
          {.index = old.index, .withdrawal = old.withdrawal, .was_present = true, .is_dropped = true});
  }
  if (!needs_health) {
    health_.reset();
  } else if (health_) {
    health_->change_settings(settings);
  } else {
    health_.emplace(settings, collectors_.warn(),
                    pace == Pace::replay ? Duration{} : health::Watch::kUsualPeriod);
  }
}

void Reporter::sample(const std::string& root, TimePoint now) {
  collectors_.collect(root, now);
  look(root, now);
  pairs_.clear();
  for (ReportEntry& entry : entries_) {
    const collectors::Reading reading =
        entry.is_dropped ? collectors::Reading::absent() : entry.index->read({collectors_, health()});
    entry.value = reading.value;
    if (!entry.is_dropped) prefer_recent_figure(entry);
    entry.was_present |= reading.present;
    if (!entry.was_present) continue;
    const auto text = entry.value ? format_value(*entry.value, entry.index->decimals) : std::nullopt;
    pairs_.push_back({std::string{entry.index->name}, text.value_or(std::string{entry.withdrawal})});
  }
}

std::map<std::string, double> Reporter::values() const {
  std::map<std::string, double> known;
  for (const ReportEntry& entry : entries_) {
    if (entry.value) known.emplace(entry.index->name, *entry.value);
  }
  return known;
}

// After a rise, the mean over the whole interval would be far too low.
void Reporter::prefer_recent_figure(ReportEntry& entry) const {
  const Index* const busy_index = recent_ ? RecentLoad::busy_index_for(*entry.index) : nullptr;
  if (!recent_ || busy_index == nullptr) return;
  const std::optional<double> mean = busy_index->read({collectors_}).value;
  const std::optional<double> last = std::exchange(entry.busy, mean);
  if (!mean) return;
  const double before = std::min(*mean, last.value_or(*mean));
  if (const auto busy = recent_->after_rise(*busy_index, before); busy > mean) {
    entry.busy = busy;
    entry.value = recent_->after_rise(*entry.index, before);
  }
}

void Reporter::look(const std::string& root, TimePoint now) {
  if (recent_ && now >= next_look_at_disks_) {
    recent_->look(root, now);
    // In step with the health checks, so that one wake-up serves both.
    const bool has_pass_soon = health_ && health_->deadline() > now + health::Watch::kUsualPeriod / 4;
    next_look_at_disks_ =
        std::min(now + health::Watch::kUsualPeriod, has_pass_soon ? health_->deadline() : TimePoint::max());
    for (const ReportEntry& entry : entries_) {
      if (entry.busy)
        next_look_at_disks_ = std::min(
            next_look_at_disks_,
            now + recent_->time_to_next_look(*RecentLoad::busy_index_for(*entry.index), *entry.busy));
    }
  }
  if (health_ && (pace_ == Pace::replay || now >= health_->deadline()))
    health_->advance(root, now, pace_ == Pace::replay ? kWaitForChecksInReplay : kWaitForChecks);
}

TimePoint Reporter::next_look() const {
  return std::min(recent_ ? next_look_at_disks_ : TimePoint::max(),
                  health_ ? health_->deadline() : TimePoint::max());
}

bool Reporter::has_news() const {
  return std::ranges::any_of(entries_, [&](const ReportEntry& entry) {
    if (recent_ && entry.busy) return recent_->after_rise(*entry.index, *entry.busy).has_value();
    return entry.index->is_state() && !entry.is_dropped &&
           entry.index->read({collectors_, health()}).value != entry.value;
  });
}

}  // namespace nodeward::elim
