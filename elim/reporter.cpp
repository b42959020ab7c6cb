#include "elim/reporter.hpp"

namespace nodeward::elim {

Reporter::Reporter(const std::vector<const Index*>& indices, collectors::CollectorSet& collectors,
                   Lim::Kind lim)
    : collectors_(collectors) {
  for (const Index* index : indices) {
    entries_.push_back({index, withdrawal_value({.increasing = index->increasing}, lim)});
    index->read(collectors_);  // creates its collector before the first sample
  }
}

void Reporter::sample(const std::string& root, TimePoint now) {
  collectors_.collect(root, now);
  pairs_.clear();
  for (ReportEntry& entry : entries_) {
    const collectors::Reading reading = entry.index->read(collectors_);
    entry.was_present |= reading.present;
    if (!entry.was_present) continue;
    const auto text = reading.value ? format_value(*reading.value, entry.index->decimals) : std::nullopt;
    pairs_.push_back({std::string{entry.index->name}, text.value_or(std::string{entry.withdrawal})});
  }
}

}  // namespace nodeward::elim
