// InfiniBand ports that are down or slow. Unused ports are normally down, so only a rule makes that a fault.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

struct Port {
  std::string name;   // mlx5_0/1
  std::string state;  // ACTIVE
  double gbps = 0;
};

// With no port in the pattern, all of an adapter's ports match.
std::vector<Port> read_ports(const std::string& root, const std::string& pattern) {
  const std::string adapters = root + "/sys/class/infiniband";
  std::vector<Port> ports;
  for (const std::string& adapter : list_directory(adapters)) {
    for (const std::string& number : list_directory(formatted("{}/{}/ports", adapters, adapter))) {
      const std::string name = formatted("{}/{}", adapter, number);
      if (!pattern.empty() && !matches_glob(pattern, name) && !matches_glob(pattern, adapter)) continue;
      const std::string directory = formatted("{}/{}/ports/{}", adapters, adapter, number);
      const std::string state = read_attribute(directory + "/state");  // "4: ACTIVE"
      const std::string rate = read_attribute(directory + "/rate");    // "100 Gb/sec (4X EDR)"
      ports.push_back({name, state.substr(state.rfind(' ') + 1),
                       parse_number(rate.substr(0, rate.find(' '))).value_or(0)});
    }
  }
  return ports;
}

void check_infiniband(const Inspection& node) {
  for (const Rule& rule : node.rules) {
    std::vector<std::string> found;
    double sound = 0;
    for (const Port& port : read_ports(node.root, rule.item)) {
      sound += port.state == "ACTIVE" && port.gbps >= rule.gbps ? 1 : 0;
      found.push_back(port.state == "ACTIVE" ? formatted("{} at {:g} Gbps", port.name, port.gbps)
                                             : formatted("{} {}", port.name, port.state));
    }
    if (sound >= rule.count.value_or(1)) continue;
    node.fault(rule.item,
               counted(static_cast<std::size_t>(rule.count.value_or(1)), "active port") +
                   (rule.gbps ? formatted(" at {:g} Gbps", *rule.gbps) : ""),
               found.empty() ? "no such port" : join(found, " and "));
  }
}

Suggestions suggest_infiniband(const Inspection& node) {
  Suggestions rows;
  for (const Port& port : read_ports(node.root, "")) {
    if (port.state == "ACTIVE")
      rows.emplace_back(port.name, port.gbps > 0 ? formatted("{:g}Gbps", port.gbps) : "1");
  }
  return rows;
}

}  // namespace

constexpr Check kInfinibandCheck{"infiniband", Check::Item::pattern, "count rate", check_infiniband,
                                 suggest_infiniband};

}  // namespace nodeward::health
