// CPUs that are missing or offline.
#include "agent/base/files.hpp"
#include "agent/base/id_set.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

std::size_t count_cpus(const std::string& root) {
  return IdSet::parse(read_attribute(root + "/sys/devices/system/cpu/online")).value_or({}).ids().size();
}

void check_cpus(const Inspection& node) {
  for (const Rule& rule : node.rules) node.expect_count(rule, count_cpus(node.root));
}

Suggestions suggest_cpus(const Inspection& node) { return suggest_count(count_cpus(node.root)); }

}  // namespace

constexpr Check kCpuCheck{"cpus", Check::Item::none, "count", check_cpus, suggest_cpus};

}  // namespace nodeward::health
