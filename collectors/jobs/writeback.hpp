// Whose pages the kernel is writing back. The flusher does not say, so each writer is charged by what it has
// left in the page cache and has not been charged for yet. Pure.
#pragma once

#include <set>
#include <string>

#include "collectors/jobs/attribution.hpp"

namespace nodeward::jobs {

// A job, or else one process that belongs to none.
struct Party {
  std::string job;
  pid_t pid = 0;
  auto operator<=>(const Party&) const = default;
};

using Disks = std::set<DeviceNumber>;

class DirtyPages {
 public:
  // `bytes` may be negative. `disks` are those that it may have written to; none means any.
  void add(const Party& writer, double bytes, const Disks& disks);

  // For each disk, the share of its written bytes that goes to each writer. What is left is nobody's.
  std::map<DeviceNumber, std::map<Party, double>> settle(const std::map<DeviceNumber, double>& written_bytes,
                                                         Duration elapsed);

 private:
  struct Debt {
    double bytes = 0;
    Disks disks;
    Duration age{};  // since it last grew
  };
  std::map<Party, Debt> debts_;
};

}  // namespace nodeward::jobs
