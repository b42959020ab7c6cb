// What nodeward.conf tells the collectors.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace nodeward::settings {

// A site's rule for some devices, which overrides what /sys suggests.
struct DiskRule {
  // A name pattern (sd*), a stable id (id:PATTERN), a path in /dev, or a mount point.
  std::string devices;
  std::optional<bool> counted;
  std::optional<bool> rotational;
  std::string where;  // FILE:LINE
};

struct CollectorSettings {
  std::vector<DiskRule> disk_rules;  // this host's, in file order
  std::vector<std::string> scratch_directories{"/scratch"};
};

}  // namespace nodeward::settings
