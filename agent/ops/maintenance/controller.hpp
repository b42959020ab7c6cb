// The process that drives a rollout: survey, decide, record, act, and again.
#pragma once

#include "agent/base/warn.hpp"
#include "agent/ops/maintenance/store.hpp"

namespace nodeward::maintenance {

// Returns once the rollout has settled, and at once if there is none or another process controls it.
// `log` gets a line for each step.
Result<> control(const RolloutStore& store, const Warn& log);

// Unless there is a controller, starts one that outlives this process and its terminal.
Result<> ensure_controller(const RolloutStore& store, const Environment& environment);

}  // namespace nodeward::maintenance
