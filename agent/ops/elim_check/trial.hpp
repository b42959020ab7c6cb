// Runs somebody's ELIM in the state that a LIM leaves it in, and watches how it prints and how it ends.
#pragma once

#include <functional>

#include "agent/base/environment.hpp"
#include "agent/ops/elim_check/judge.hpp"

namespace nodeward::elim_check {

struct Trial {
  std::vector<std::string> argv;  // with an absolute path
  Environment environment;
  Duration limit;
  bool ends_early;    // soon after the second report
  bool keeps_stderr;  // an open LIM closes it
  std::function<void(std::string_view bytes, Duration now)> on_output;
};

// Returns for how long it watched. Everything that the program started is ended. SIGINT cuts the watch short.
Result<Duration> run_trial(const Trial& trial, ElimJudge& judge);

}  // namespace nodeward::elim_check
