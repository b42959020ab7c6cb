// InfiniBand ports that are down or slow. Unused ports are normally down, so only a rule makes that a fault.
#include "collectors/health/expectations.hpp"
#include "collectors/health/links.hpp"
#include "collectors/health/pcie_link.hpp"
#include "collectors/infiniband.hpp"

namespace nodeward::health {
namespace {

constexpr const char* kAdapters = "/sys/class/infiniband/";

struct Port {
  std::string adapter;
  std::string number;
  bool is_ethernet = false;

  [[nodiscard]] std::string name() const { return formatted("{}/{}", adapter, number); }
  [[nodiscard]] std::string file(std::string_view file) const {
    return formatted("{}{}/ports/{}/{}", kAdapters, adapter, number, file);
  }
};

std::vector<Port> find_ports(Inspection& node) {
  return node.until_devices_change("ports", [&] {
    std::vector<Port> ports;
    for (const std::string& adapter : node.list(kAdapters)) {
      for (const std::string& number : node.list(kAdapters + adapter + "/ports")) {
        Port& port = ports.emplace_back(Port{adapter, number});
        port.is_ethernet = node.read_once(port.file("link_layer")) == "Ethernet";
      }
    }
    return ports;
  });
}

// With no port in the pattern, all of an adapter's ports match. An Ethernet port never stands in for an
// InfiniBand port: it counts only if the row asks for Ethernet, or if its pattern matches nothing else.
std::vector<Port> ports_of(Inspection& node, const Rule& rule) {
  std::vector<Port> ports = find_ports(node);
  std::erase_if(ports, [&](const Port& port) {
    return !rule.item.empty() && !matches_glob(rule.item, port.name()) &&
           !matches_glob(rule.item, port.adapter);
  });
  const bool means_ethernet =
      rule.wants_ethernet || (!rule.item.empty() && std::ranges::all_of(ports, &Port::is_ethernet));
  std::erase_if(ports, [&](const Port& port) { return port.is_ethernet != means_ethernet; });
  return ports;
}

Link read_port(Inspection& node, const Port& port, bool with_lanes) {
  const std::string state{collectors::port_state_in(node.read(port.file("state")))};
  if (state != "ACTIVE") return {port.name(), state.empty() ? "with no state" : state};
  const std::string rate = node.read(port.file("rate"));  // "100 Gb/sec (4X EDR)"
  return {port.name(), "", parse_number(rate.substr(0, rate.find(' '))),
          with_lanes ? link_lanes(node, kAdapters + port.adapter + "/device") : std::nullopt};
}

void check_infiniband(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    std::vector<Link> links;
    for (const Port& port : ports_of(node, rule))
      links.push_back(read_port(node, port, rule.lanes.has_value()));
    judge_links(node, rule, links, "port");
  }
}

Result<> understand_infiniband(Rule& rule) {
  constexpr double kMostPortsOfAnAdapter = 4;
  constexpr double kMostPorts = 24;  // the slowest rate in use is 25
  rule.item = replace_all(replace_all(rule.item, kAdapters, ""), "/ports/", "/");
  rule.item = replace_all(rule.item, ":", "/");  // as UCX and NCCL write a port
  if (rule.ignores) return Ok{};
  if (is_numbered(rule.item, "ib"))
    return fail("{} is a network interface; use the check `interface`, or an adapter such as mlx5_0",
                quote(rule.item));
  if (rule.item.ends_with("/0"))
    return fail("ports are numbered from 1, so there is no {}", quote(rule.item));
  NW_TRY(check_link_count(rule, !rule.names_one()          ? kMostPorts
                                : contains(rule.item, '/') ? 1
                                                           : kMostPortsOfAnAdapter));
  return check_device_pattern({.item = rule.item}, "port");
}

Suggestions suggest_infiniband(Inspection& node) {
  Suggestions rows;
  for (const Port& port : find_ports(node)) {
    const Link link = read_port(node, port, true);
    if (link.bad_state.empty())
      rows.push_back({link.name, (link.gbps > 0 ? formatted("{:g}Gbps", link.gbps.value_or(0)) : "1") +
                                     (link.lanes ? formatted(" x{:g}", *link.lanes) : "")});
  }
  return rows;
}

}  // namespace

constexpr Check kInfinibandCheck{.name = "infiniband",
                                 .item = Check::Item::pattern,
                                 .expectations = "count rate lanes layer up",
                                 .run = check_infiniband,
                                 .understand = understand_infiniband,
                                 .suggest = suggest_infiniband};

}  // namespace nodeward::health
