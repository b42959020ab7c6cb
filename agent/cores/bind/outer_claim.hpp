// A wrapper inside a bound job divides that job's claim. This finds the claim that it is inside.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/cores/bind/ledger_view.hpp"
#include "agent/cores/bind/task_environment.hpp"

namespace nodeward::bind {

struct OuterClaim {
  std::vector<std::string> chain;  // the names of the claims round us, outermost first
  planner::TaskPlan part;          // what the innermost gave to the task that we are part of
  bool is_one_task = false;
  uid_t owner = 0;
};

// Finds the claim that kClaimVariable names. The variable may be stale, so the claim must be alive, be ours,
// and cover `mask`.
std::optional<OuterClaim> outer_claim_by_variable(const Environment& environment, LedgerView& view,
                                                  const IdSet& mask);

// For a job that has cleared its environment: the claim that this process or its nearest ancestor holds.
std::optional<OuterClaim> outer_claim_by_ancestry(LedgerView& view, const LivenessProbe& probe,
                                                  const IdSet& mask);

}  // namespace nodeward::bind
