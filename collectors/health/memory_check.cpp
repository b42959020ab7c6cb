// Memory that was lost at a boot.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

std::optional<double> total_memory_mb(const std::string& root) {
  const std::string text = read_file(root + "/proc/meminfo").value_or("");
  for (std::string_view line : split(text, '\n')) {
    if (take_word(line) != "MemTotal:") continue;
    if (const auto kb = parse_number(take_word(line))) return *kb / 1024;
  }
  return std::nullopt;
}

void check_memory(const Inspection& node) {
  for (const Rule& rule : node.rules) {
    const auto mb = total_memory_mb(node.root);
    if (mb < rule.size_mb)
      node.fault("", formatted("at least {:.0f} MB", rule.size_mb.value_or(0)),
                 mb ? formatted("{:.0f} MB", *mb) : "no MemTotal in /proc/meminfo");
  }
}

// MemTotal moves a little with the kernel and the firmware. One lost module of 48 still shows.
Suggestions suggest_memory(const Inspection& node) {
  const auto mb = total_memory_mb(node.root);
  if (!mb) return {};
  return {{"", formatted("{:.0f}MB", std::max(0.9 * *mb, std::min(0.98 * *mb, *mb - 256)))}};
}

}  // namespace

constexpr Check kMemoryCheck{"memory", Check::Item::none, "size", check_memory, suggest_memory};

}  // namespace nodeward::health
