// Memory errors that ECC could not correct. The kernel counts them until the next boot.
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

void check_ecc(Inspection& node, const Rules& rules) {
  const double tolerated = rules.empty() ? 0 : rules.back().count.value_or(0);
  const std::string controllers = "/sys/devices/system/edac/mc";
  for (const std::string& name : node.list_devices(controllers)) {
    if (!is_numbered(name, "mc")) continue;
    const std::string errors = node.read(formatted("{}/{}/ue_count", controllers, name));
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
