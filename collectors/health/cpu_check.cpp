// CPUs that are missing or offline.
#include "agent/base/id_set.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

std::size_t count_cpus(Inspection& node) {
  return IdSet::parse(node.read("/sys/devices/system/cpu/online")).value_or({}).ids().size();
}

void check_cpus(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    const std::size_t count = count_cpus(node);
    count > 0 ? node.expect_count("", rule.count, count) : node.unknown("", "/sys lists no CPUs");
  }
}

Suggestions suggest_cpus(Inspection& node) {
  const std::size_t count = count_cpus(node);
  return count == 0 ? Suggestions{} : Suggestions{{"", std::to_string(count)}};
}

}  // namespace

constexpr Check kCpuCheck{.name = "cpus",
                          .item = Check::Item::none,
                          .expectations = "count",
                          .run = check_cpus,
                          .suggest = suggest_cpus};

}  // namespace nodeward::health
