// Samples the chosen indices and says what to tell the LIM about each.
#pragma once

#include <string>
#include <vector>

#include "collectors/collector_set.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"
#include "elim/protocol.hpp"

namespace nodeward::elim {

class Reporter {
 public:
  Reporter(const std::vector<const Index*>& indices, collectors::CollectorSet& collectors, Lim::Kind lim);

  void sample(const std::string& root, TimePoint now);

  // An index is left out while the node has never had its subject, and withdrawn whenever it has no value.
  [[nodiscard]] const std::vector<Pair>& pairs() const { return pairs_; }

 private:
  struct ReportEntry {
    const Index* index;
    std::string_view withdrawal;
    bool was_present = false;
  };

  collectors::CollectorSet& collectors_;
  std::vector<ReportEntry> entries_;
  std::vector<Pair> pairs_;
};

}  // namespace nodeward::elim
