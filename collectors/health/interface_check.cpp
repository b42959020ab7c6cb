// Network interfaces that are down or slow.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/expectations.hpp"
#include "collectors/health/links.hpp"

namespace nodeward::health {
namespace {

constexpr const char* kInterfaces = "/sys/class/net/";

// With no pattern, those that have hardware behind them.
std::vector<std::string> interfaces_matching(Inspection& node, const std::string& pattern) {
  return node.until_devices_change("interfaces " + pattern, [&] {
    std::vector<std::string> names = node.list(kInterfaces);
    std::erase_if(names, [&](const std::string& name) {
      return pattern.empty() ? !exists(node.root() + kInterfaces + name + "/device")
                             : !matches_glob(pattern, name);
    });
    return names;
  });
}

Link read_interface(Inspection& node, const std::string& name, bool with_speed) {
  const std::string state = node.read(kInterfaces + name + "/operstate");
  // Some drivers keep no state, and only the carrier tells.
  if (state != "up" && (state != "unknown" || node.read(kInterfaces + name + "/carrier") != "1"))
    return {name, state.empty() ? "down" : state};
  const int mbps =
      with_speed ? parse_integer<int>(node.read(kInterfaces + name + "/speed")).value_or(-1) : -1;
  return {name, "", mbps > 0 ? std::optional{mbps / 1000.0} : std::nullopt};
}

void check_interfaces(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    std::vector<Link> links;
    for (const std::string& name : interfaces_matching(node, rule.item))
      links.push_back(read_interface(node, name, rule.gbps.has_value()));
    judge_links(node, rule, links, "interface");
  }
}

Result<> understand_interface(Rule& rule) {
  constexpr double kMostInterfaces = 9;  // 10 is a rate
  rule.item = replace_all(rule.item, kInterfaces, "");
  if (rule.ignores) return Ok{};
  if (!rule.item.empty() && rule.item.find_first_not_of("0123456789./") == std::string::npos)
    return fail("ITEM is an interface's name, such as eth0, and not an address");
  NW_TRY(check_link_count(rule, rule.names_one() ? 1 : kMostInterfaces));
  return check_device_pattern(rule, "interface");
}

// A bond is left out. Its members have rows, and they tell more.
Suggestions suggest_interfaces(Inspection& node) {
  Suggestions rows;
  for (const std::string& name : interfaces_matching(node, "")) {
    const Link link = read_interface(node, name, true);
    if (link.bad_state.empty())
      rows.push_back({name, link.gbps ? formatted("up {:g}Gbps", *link.gbps) : "up"});
  }
  return rows;
}

}  // namespace

constexpr Check kInterfaceCheck{.name = "interface",
                                .item = Check::Item::pattern,
                                .expectations = "count rate up",
                                .run = check_interfaces,
                                .understand = understand_interface,
                                .suggest = suggest_interfaces};

}  // namespace nodeward::health
