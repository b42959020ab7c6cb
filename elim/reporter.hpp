// Samples the chosen indices and says what to tell the LIM about each.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectors/collector_set.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"
#include "elim/protocol.hpp"
#include "elim/recent_load.hpp"

namespace nodeward::elim {

class Reporter {
 public:
  enum class Pace {
    replay,      // only samples are taken, and each waits for the health checks
    fixed,       // health is watched between the samples
    with_rises,  // so is the load of the disks
  };

  Reporter(const std::vector<const Index*>& indices, const settings::CollectorSettings& settings,
           const Warn& warn, Lim::Kind lim, Pace pace);

  // For new settings. The collectors are made anew, so the next sample has no rates. The faults stay known.
  void change(const std::vector<const Index*>& indices, const settings::CollectorSettings& settings,
              Pace pace);
  collectors::CollectorSet& collectors() { return collectors_; }

  void sample(const std::string& root, TimePoint now);

  // Does whatever is due between samples. It is next due at next_look().
  void look(const std::string& root, TimePoint now);
  [[nodiscard]] TimePoint next_look() const;
  // True while a sample would tell of a change in health, or of a sharp rise in load.
  [[nodiscard]] bool has_news() const;

  // Null unless an index needs it.
  [[nodiscard]] const health::Watch* health() const { return health_ ? &*health_ : nullptr; }

  // An index is left out while the node has never had its subject, and withdrawn whenever it has no value.
  [[nodiscard]] const std::vector<Pair>& pairs() const { return pairs_; }
  // The same as numbers, without those that have no value.
  [[nodiscard]] std::map<std::string, double> values() const;

 private:
  struct ReportEntry {
    const Index* index;
    std::string_view withdrawal;
    bool was_present = false;
    bool is_dropped = false;      // from the settings
    std::optional<double> value;  // as last reported
    std::optional<double> busy;   // the value of its busy index, as last reported
  };

  void prefer_recent_figure(ReportEntry& entry) const;

  mutable collectors::CollectorSet collectors_;  // it makes a collector at its first use
  Lim::Kind lim_;
  Pace pace_;
  std::optional<health::Watch> health_;
  std::optional<RecentLoad> recent_;
  TimePoint next_look_at_disks_;
  std::vector<ReportEntry> entries_;
  std::vector<Pair> pairs_;
};

}  // namespace nodeward::elim
