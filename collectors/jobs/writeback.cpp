#include "collectors/jobs/writeback.hpp"

#include <algorithm>

namespace nodeward::jobs {
namespace {

// The kernel writes a page back within about 35 s. What is still owed after that went elsewhere, such as to
// NFS.
constexpr Duration kLongestDebt = std::chrono::seconds{60};

}  // namespace

void DirtyPages::add(const Party& writer, double bytes, const Disks& disks) {
  if (bytes <= 0 && !debts_.contains(writer)) return;
  Debt& debt = debts_[writer];
  debt.bytes = std::max(0.0, debt.bytes + bytes);
  debt.disks.insert(disks.begin(), disks.end());
  if (bytes > 0) debt.age = {};
}

std::map<DeviceNumber, std::map<Party, double>> DirtyPages::settle(
    const std::map<DeviceNumber, double>& written_bytes, Duration elapsed) {
  std::map<DeviceNumber, std::map<Party, double>> shares;
  std::map<Party, double> paid;
  for (const auto& [disk, written] : written_bytes) {
    std::map<Party, double>& its = shares[disk];
    double owed = 0;
    for (const auto& [writer, debt] : debts_) {
      if (debt.bytes > 0 && (debt.disks.empty() || debt.disks.contains(disk)))
        owed += its[writer] = debt.bytes;
    }
    for (auto& [writer, share] : its) {
      share /= std::max(owed, written);
      // A mirror writes the same pages to each of its disks.
      paid[writer] = std::max(paid[writer], share * written);
    }
  }
  for (auto& [writer, debt] : debts_) {
    debt.bytes -= paid[writer];
    debt.age += elapsed;
  }
  std::erase_if(debts_,
                [](const auto& each) { return each.second.bytes < 1 || each.second.age > kLongestDebt; });
  return shares;
}

}  // namespace nodeward::jobs
