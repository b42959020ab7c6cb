// The table of health checks. A new check is one file that defines its Check, and its name in kChecks.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "agent/base/format.hpp"
#include "agent/lsf/settings/collector_settings.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::health {

// A row of the Health table.
struct Rule {
  std::string item;
  bool ignores = false;
  bool allows_read_only = false;
  std::optional<double> count;
  std::optional<double> size_mb;
  std::optional<double> percent;
  std::optional<double> gbps;
  std::optional<double> every_seconds;
  std::optional<double> limit_seconds;

  // These two are for a program.
  [[nodiscard]] Duration period() const { return from_seconds(every_seconds.value_or(60)); }
  [[nodiscard]] Duration time_limit() const { return from_seconds(limit_seconds.value_or(30)); }
};

// What a check is given, and where it reports. A check runs in a child process, and remembers nothing.
struct Inspection {
  const std::string& root;  // empty for this machine
  const settings::CollectorSettings& settings;
  std::vector<Rule> rules;  // without those that say `ignore`
  // Call it before touching an item that may hang. False: leave the item alone.
  std::function<bool(const std::string& item)> begin;
  std::function<void(Finding)> report;

  void fault(std::string item, std::string expected, std::string found) const {
    report({{"", std::move(item)}, std::move(expected), std::move(found)});
  }
  void suspect(std::string item, std::string expected, std::string found, std::string progress = "") const {
    report({{"", std::move(item)}, std::move(expected), std::move(found), true, std::move(progress)});
  }
  void expect_count(const Rule& rule, std::size_t found) const {
    if (static_cast<double>(found) < rule.count)
      fault(rule.item, formatted("at least {:g}", rule.count.value_or(0)), std::to_string(found));
  }
};

// The ITEM and EXPECT of each row that describes the node as it is now.
using Suggestions = std::vector<std::pair<std::string, std::string>>;

inline Suggestions suggest_count(std::size_t count) {
  return count == 0 ? Suggestions{} : Suggestions{{"", std::to_string(count)}};
}

struct Check {
  enum class Item { none, pattern, path, command };

  std::string_view name;
  Item item;
  std::string_view expectations;  // the kinds of words that EXPECT may have, as in rules.cpp
  void (*run)(const Inspection&);
  Suggestions (*suggest)(const Inspection&) = nullptr;
};

extern const Check kArrayCheck, kCpuCheck, kDiskCheck, kEccCheck, kGpuCheck, kInfinibandCheck, kMemoryCheck,
    kMountCheck, kProgramCheck;

inline constexpr std::array kChecks{&kDiskCheck, &kArrayCheck,      &kMemoryCheck, &kCpuCheck,    &kGpuCheck,
                                    &kEccCheck,  &kInfinibandCheck, &kMountCheck,  &kProgramCheck};

}  // namespace nodeward::health
