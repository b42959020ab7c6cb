// A row of the Health table, as it is understood.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"

namespace nodeward::health {

struct Rule {
  std::string item;
  bool ignores = false;
  bool warns = false;    // what this row finds closes nothing
  bool softens = false;  // it turns the faults of the items that match into warnings
  bool allows_read_only = false;
  bool wants_ethernet = false;
  std::optional<double> count;
  std::optional<double> size_mb;
  std::optional<double> percent;
  std::optional<double> inodes;
  std::optional<double> inode_percent;
  std::optional<double> gbps;
  std::optional<double> lanes;  // of the PCIe link
  std::optional<double> every_seconds;
  std::optional<double> limit_seconds;
  std::string user;
  mode_t file_kind = 0;  // such as S_IFDIR; 0 for any
  std::string mode;      // three or four octal digits

  [[nodiscard]] bool expects() const { return !ignores && (warns || !softens); }
  [[nodiscard]] bool names_one() const {
    return !item.empty() && item.find_first_of("*?[") == std::string::npos;
  }
  [[nodiscard]] bool asks_for_space() const { return size_mb || percent || inodes || inode_percent; }
  // These two are for a program.
  [[nodiscard]] Duration period() const { return from_seconds(every_seconds.value_or(60)); }
  [[nodiscard]] Duration time_limit() const { return from_seconds(limit_seconds.value_or(30)); }
};

using Rules = std::vector<Rule>;

}  // namespace nodeward::health
