// How launches agree on cores without a lock. Preemption stops jobs at any instruction, and a stopped holder
// of a lock would stall the node.
//
// A launch first asks: it writes its line into a new claim, or into the claim of another of its ranks. Then
// it lists the ledger again. If nobody else holds or asks for the same units, it marks its line as granted.
// Of two that ask at once, at least one sees the other. Whoever sees a rival withdraws, pauses for a random
// time and plans again. A launch that is stopped while it asks is planned round, like any stopped job.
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
Result<planner::HostState> host_state(const LocalNode& node, LedgerView& view,
                                      const BindRequest& bind_request);

struct ClaimedCores {
  std::string claim;  // its name; empty if the ledger could not be written
  planner::Plan plan;
  bool is_nested = false;
};

// Joins the plan that another rank has made, or makes a plan that avoids the other claims. It may find the
// node's outer claim. An error with the code EAGAIN may pass, because the node is full.
Result<ClaimedCores> claim_cores(const Ledger& ledger, LocalNode& node, const BindRequest& bind_request,
                                 std::string_view command);

// For a task of --spawn: makes the caller a holder of its part of `claim`.
Result<> hold_part(const Ledger& ledger, LocalNode& node, const BindRequest& bind_request,
                   const std::string& claim);

}  // namespace nodeward::bind
