// What the checks of InfiniBand ports and of network interfaces share: enough links must be up and fast.
#pragma once

#include "collectors/health/check.hpp"

namespace nodeward::health {

struct Link {
  std::string name;
  std::string bad_state;  // empty while it is up
  std::optional<double> gbps;
  std::optional<double> lanes;
};

// `links` are those that the rule matches, and `noun` is what one of them is called.
void judge_links(Inspection& node, const Rule& rule, const std::vector<Link>& links, std::string_view noun);

// Refuses a count that is surely a rate without its unit.
Result<> check_link_count(const Rule& rule, double most);

}  // namespace nodeward::health
