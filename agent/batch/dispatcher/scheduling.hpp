// Starts whatever can start: by priority, then in the order of submission. Pure.
//
// If a wide or exclusive job would fit once the running jobs have ended, its slots are held back from the
// jobs behind it. It waits for the same hosts from pass to pass. Those hosts drain, so it cannot starve.
// The same is done with the rusage[] of a job that has one slot, but its slot is not held back.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Returns false if the time ran out first. The next call then goes on where this one stopped.
bool schedule(Core& core, const HasTime& has_time = without_limit);

// Why the job is not even tried, if it is not.
std::optional<std::string> reason_not_tried(const Core& core, const Job& job);

}  // namespace nodeward::dispatcher
