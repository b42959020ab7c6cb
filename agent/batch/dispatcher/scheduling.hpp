// Starts whatever can start: by priority, then in the order of submission. Pure.
//
// A wide or exclusive job that would fit if the running jobs ended has its place held back from the jobs
// behind it. It keeps to the same hosts from pass to pass, so they drain and it cannot starve.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

void schedule(Core& core);

// Why the job is not even tried, if it is not.
std::optional<std::string> reason_not_tried(const Core& core, const Job& job);

}  // namespace nodeward::dispatcher
