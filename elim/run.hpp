// The ELIM's two ways of running. Each returns the exit status.
#pragma once

#include <string>
#include <vector>

#include "elim/run_plan.hpp"

namespace nodeward::elim {

// Reports to stdout until stopped, merging in what `siblings` report.
Result<int> serve(RunPlan plan, const std::vector<std::string>& siblings, const Environment& environment,
                  const Warn& warn);

// Prints at once a line, or an explanation, for each pair of captured roots; or explains one live interval.
Result<int> inspect(const RunPlan& plan, bool explaining, Duration live_interval, const Warn& warn);

}  // namespace nodeward::elim
