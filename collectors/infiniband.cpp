#include "collectors/infiniband.hpp"

#include <limits>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr double kBytesPerCount = 4;  // whatever the link's width (kernel: sysfs-class-infiniband)

std::optional<std::uint64_t> read_counter(const std::string& port, std::string_view direction) {
  const auto read = [](const std::string& path) {
    return parse_integer<std::uint64_t>(read_attribute(path));
  };
  // Before Linux 4.5 the plain counter has 32 bits and sticks at its maximum, which would look idle.
  if (const auto wide = read(formatted("{}/counters_ext/port_{}_data_64", port, direction))) return wide;
  const auto count = read(formatted("{}/counters/port_{}_data", port, direction));
  return count == std::numeric_limits<std::uint32_t>::max() ? std::nullopt : count;
}

}  // namespace

void Infiniband::collect(const Sample& sample) {
  const std::string adapters = sample.root + "/sys/class/infiniband";
  Traffic::Counters counters;
  present_ = false;
  for (const std::string& adapter : list_directory(adapters)) {
    for (const std::string& number : list_directory(formatted("{}/{}/ports", adapters, adapter))) {
      present_ = true;
      const std::string port = formatted("{}/{}/ports/{}", adapters, adapter, number);
      const std::string state = read_attribute(port + "/state");
      if (!state.empty() && port_state_in(state) != "ACTIVE") continue;
      const auto received = read_counter(port, "rcv");
      const auto sent = read_counter(port, "xmit");
      if (!received || !sent) continue;
      counters[formatted("{} {} received", adapter, number)] = *received;
      counters[formatted("{} {} sent", adapter, number)] = *sent;
    }
  }
  traffic_.update(std::move(counters), kBytesPerCount, sample.elapsed);
}

}  // namespace nodeward::collectors
