// What nodeward.conf tells the collectors.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"

namespace nodeward::settings {

// A site's rule for some devices, which overrides what /sys suggests.
struct DiskRule {
  // A name pattern (sd*), a stable id (id:PATTERN), a path in /dev, or a mount point.
  std::string devices;
  std::optional<bool> counted;
  std::optional<bool> rotational;
  std::string where;  // FILE:LINE
};

// A row of the Health table, as it is written.
struct HealthRow {
  std::string check;
  std::string item;
  std::string expected;

  bool operator==(const HealthRow&) const = default;
};

// Lets the scheduler tell which settings a host runs. LSF prints no more than four digits of an index.
struct SettingsMark {
  int digest = 0;  // below 5000; 0 for the defaults
  bool has_mistakes = false;

  [[nodiscard]] int number() const { return 2 * digest + (has_mistakes ? 1 : 0); }
  static SettingsMark of(int number) { return {number / 2, number % 2 == 1}; }
};

struct CollectorSettings {
  std::vector<DiskRule> disk_rules;  // this host's, in file order
  std::vector<std::string> scratch_directories{"/scratch"};
  std::vector<HealthRow> health_rows;  // this host's, in file order
  std::string unreadable;              // why a whole file is lost, with any rows that it has
  SettingsMark mark;
  Duration health_clear_time = std::chrono::seconds{60};
  std::vector<uid_t> administrators;  // from LSF's files: who besides root may own a program that root runs
};

}  // namespace nodeward::settings
