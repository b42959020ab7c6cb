// Software RAID arrays that lack a member.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

void check_arrays(const Inspection& node) {
  for (const std::string& name : list_directory(node.root + "/sys/block")) {
    if (!name.starts_with("md")) continue;
    const auto missing =
        parse_integer<std::size_t>(read_attribute(formatted("{}/sys/block/{}/md/degraded", node.root, name)));
    if (missing > 0)
      node.fault(name, "all its members", formatted("it degraded, with {} missing", missing.value_or(0)));
  }
}

}  // namespace

constexpr Check kArrayCheck{"array", Check::Item::pattern, "", check_arrays};

}  // namespace nodeward::health
