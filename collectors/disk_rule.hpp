// A site's word on some devices, overriding what /sys suggests.
#pragma once

#include <optional>
#include <string>

namespace nodeward::collectors {

struct DiskRule {
  // A name pattern (sd*), a stable id (id:PATTERN), a path in /dev, or a mount point.
  std::string devices;
  std::optional<bool> counted;
  std::optional<bool> rotational;
  std::string where;  // FILE:LINE
};

}  // namespace nodeward::collectors
