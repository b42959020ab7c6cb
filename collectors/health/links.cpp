#include "collectors/health/links.hpp"

#include "agent/base/text.hpp"

namespace nodeward::health {
namespace {

std::string figures_text(std::optional<double> gbps, std::optional<double> lanes) {
  return (gbps ? formatted(" at {:g} Gbps", *gbps) : "") + (lanes ? formatted(" on PCIe x{:g}", *lanes) : "");
}

}  // namespace

void judge_links(Inspection& node, const Rule& rule, const std::vector<Link>& links, std::string_view noun) {
  constexpr double kRounding = 1e-6;
  std::vector<std::string> found;
  std::vector<std::string> untold;  // up, but with a figure that the kernel does not tell
  std::size_t sound = 0;
  for (const Link& link : links) {
    const bool is_up = link.bad_state.empty();
    found.push_back(link.name + (is_up ? figures_text(link.gbps, link.lanes) : " " + link.bad_state));
    if (!is_up || (link.gbps && *link.gbps + kRounding < rule.gbps) ||
        (link.lanes && link.lanes < rule.lanes))
      continue;
    if ((rule.gbps && !link.gbps) || (rule.lanes && !link.lanes)) {
      untold.push_back(link.name);
    } else {
      ++sound;
    }
  }
  const auto least = static_cast<std::size_t>(rule.count.value_or(1));
  if (sound >= least) return;
  if (sound + untold.size() >= least)
    return node.unknown(
        rule.item, formatted("the kernel does not tell the speed or width of {}", join(untold, " and ")));
  node.missing(rule.item, counted(least, formatted("active {}", noun)) + figures_text(rule.gbps, rule.lanes),
               found.empty() ? formatted("no such {}", noun) : join(found, " and "));
}

Result<> check_link_count(const Rule& rule, double most) {
  if (rule.count <= most) return Ok{};
  return fail(
      "a plain number counts links, and {0:g} is too many for this ITEM; for a rate, write {0:g}Gbps or "
      "{0:g}Mbps",
      rule.count.value_or(0));
}

}  // namespace nodeward::health
