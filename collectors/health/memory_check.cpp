// Memory that was lost at a boot.
#include "agent/base/text.hpp"
#include "collectors/collector.hpp"
#include "collectors/health/check.hpp"
#include "collectors/meminfo.hpp"

namespace nodeward::health {
namespace {

std::optional<double> total_memory_mb(Inspection& node) {
  return collectors::meminfo_mb(node.read("/proc/meminfo"), "MemTotal");
}

// With what the kernel keeps for itself. 0 where it does not tell.
double installed_memory_mb(Inspection& node) {
  return node.until_devices_change("installed memory", [&] {
    const std::string directory = "/sys/devices/system/memory";
    const std::string size = node.read_once(directory + "/block_size_bytes");
    std::uint64_t block_bytes = 0;
    std::from_chars(size.data(), size.data() + size.size(), block_bytes, 16);
    const auto blocks = std::ranges::count_if(node.list(directory), [&](const std::string& name) {
      return is_numbered(name, "memory") &&
             node.read_once(formatted("{}/{}/state", directory, name)) != "offline";
    });
    return static_cast<double>(blocks) * static_cast<double>(block_bytes) / collectors::kBytesPerMb;
  });
}

// Whoever writes 256GB means a node that was bought with 256 GB, whose MemTotal is a few percent less.
bool has_round_size(Inspection& node, double wanted_mb, double total_mb) {
  constexpr std::int64_t kSmallestModuleMb = 4096;
  constexpr double kFirmwareMb = 512;
  return static_cast<std::int64_t>(wanted_mb) % kSmallestModuleMb == 0 && total_mb > 0.9 * wanted_mb &&
         installed_memory_mb(node) + kFirmwareMb >= wanted_mb;
}

void check_memory(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    const auto mb = total_memory_mb(node);
    const double wanted_mb = rule.size_mb.value_or(0);
    if (!mb) return node.unknown("", "/proc/meminfo has no MemTotal");
    if (*mb < wanted_mb && !has_round_size(node, wanted_mb, *mb))
      node.missing("", formatted("at least {:.0f} MB", wanted_mb), formatted("{:.0f} MB", *mb));
  }
}

// MemTotal moves a little with the kernel and the firmware. One lost module of 48 still shows.
Suggestions suggest_memory(Inspection& node) {
  const auto mb = total_memory_mb(node);
  if (!mb) return {};
  return {{"", formatted("{:.0f}MB", std::max(0.9 * *mb, std::min(0.98 * *mb, *mb - 256)))}};
}

}  // namespace

constexpr Check kMemoryCheck{.name = "memory",
                             .item = Check::Item::none,
                             .expectations = "size",
                             .run = check_memory,
                             .suggest = suggest_memory};

}  // namespace nodeward::health
