// Memory errors that ECC could not correct. The kernel counts them until the next boot.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

void check_ecc(const Inspection& node) {
  const double tolerated = node.rules.empty() ? 0 : node.rules.back().count.value_or(0);
  const std::string controllers = node.root + "/sys/devices/system/edac/mc";
  for (const std::string& name : list_directory(controllers)) {
    if (!is_numbered(name, "mc")) continue;
    const std::string errors = read_attribute(formatted("{}/{}/ue_count", controllers, name));
    if (parse_number(errors) > tolerated)
      node.fault(
          name,
          tolerated > 0 ? formatted("at most {:g} uncorrected errors", tolerated) : "no uncorrected errors",
          errors);
  }
}

}  // namespace

constexpr Check kEccCheck{"ecc", Check::Item::none, "count", check_ecc};

}  // namespace nodeward::health
