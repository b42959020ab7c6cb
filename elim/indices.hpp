// The table of load indices. A new index is one collector and one row in indices.cpp.
#pragma once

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
};

std::span<const Index> all_indices();
// For reading nodeward.conf.
settings::Vocabulary vocabulary();
const Index* find_index(std::string_view name);

// Two indices tell of the ELIM itself. A LIM keeps an old value for ever, so only a clock shows that it is
// old.
inline constexpr std::string_view kVersionIndex = "elimver";
inline constexpr std::string_view kClockIndex = "elimtime";
// LSF prints larger numbers with too few digits.
inline constexpr int kClockMinutes = 10'000;

// 10203 for "1.2.3".
int version_number(std::string_view version);
int clock_minute(std::time_t now);

}  // namespace nodeward::elim
