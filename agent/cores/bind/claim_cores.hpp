// With the ledger locked: joins the plan that another rank has made, or makes a plan that avoids the other
// claims.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/cores/bind/bind_request.hpp"

namespace nodeward::bind {

struct LocalNode {
  planner::Machine machine;
  IdSet mask;
  std::optional<OuterClaim> outer_claim;
};

// What the planner may use of this node, given the ledger's claims. Reads free memory if the request needs
// it.
planner::HostState host_state(const LocalNode& node, const std::vector<Claim>& claims,
                              const BindRequest& bind_request);

struct ClaimedCores {
  std::string claim;  // its name; empty if the ledger could not be written
  planner::Plan plan;
  bool is_nested = false;
};

// An error with the code EAGAIN may pass: the node is full, or the ledger locked.
Result<ClaimedCores> claim_cores(const Ledger& ledger, LocalNode node, const BindRequest& bind_request,
                                 std::string_view command);

}  // namespace nodeward::bind
