// The table of load indices. A new index is one collector and one row in indices.cpp.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "agent/lsf/settings/nodeward_conf.hpp"
#include "collectors/collector_set.hpp"
#include "collectors/health/watch.hpp"

namespace nodeward::elim {

struct Sources {
  collectors::CollectorSet& collectors;
  const health::Watch* health = nullptr;
};

struct Index {
  std::string_view name;
  std::string_view meaning;
  int decimals;
  collectors::Reading (*read)(const Sources&);
  bool increasing = true;  // LSF's INCREASING: a larger value is a busier host
  bool by_default = false;

  // It tells of the node's state, and not of its load. A change is reported at once.
  [[nodiscard]] bool is_state() const;
};

std::span<const Index> all_indices();
// For reading nodeward.conf.
settings::Vocabulary vocabulary();
const Index* find_index(std::string_view name);

// These indices tell of the ELIM itself. A LIM keeps an old value for ever, so only a clock shows that it is
// old.
inline constexpr std::string_view kVersionIndex = "elimver";
inline constexpr std::string_view kClockIndex = "elimtime";
inline constexpr std::string_view kSettingsIndex = "elimconf";
// All that `doctor --cluster` reads, and `setup --health` declares.
inline constexpr std::array kHealthIndices{health::kFaultsIndex, health::kFailingIndex, kVersionIndex,
                                           kClockIndex, kSettingsIndex};
// LSF prints larger numbers with too few digits.
inline constexpr int kClockMinutes = 10'000;

// The value of the index faultset for these findings, and the names of the checks in such a value.
int failing_bits(const std::vector<health::Finding>& findings);
std::vector<std::string> checks_in(int bits);

// 10203 for "1.2.3".
int version_number(std::string_view version);
int clock_minute(std::time_t now);

}  // namespace nodeward::elim
