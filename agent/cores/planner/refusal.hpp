// Why a request does not fit: the clause to blame, and the numbers.
#pragma once

#include "agent/cores/planner/planner.hpp"

namespace nodeward::planner {

// Adds the clauses one at a time, and blames the first that cannot be met.
Error explain_refusal(const Machine& machine, const Request& request, const HostState& state);

}  // namespace nodeward::planner
