// With the ledger locked: join the plan that another rank has made, or make one round the other claims.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/cores/bind/intent.hpp"

namespace nodeward::binding {

struct Node {
  affinity::Machine machine;
  affinity::IdSet mask;
  std::optional<Enclosure> enclosure;
};

// What the planner may use of this node, given the ledger's claims. Reads free memory if `intent` needs it.
affinity::HostState host_state(const Node& node, const std::vector<Claim>& claims, const Intent& intent);

struct Booking {
  std::string claim;  // its name; empty if the ledger could not be written
  affinity::Plan plan;
  bool is_nested = false;
};

// An error with the code EAGAIN may pass: the node is full, or the ledger locked.
Result<Booking> book(const Ledger& ledger, Node node, const Intent& intent, std::string_view command);

}  // namespace nodeward::binding
