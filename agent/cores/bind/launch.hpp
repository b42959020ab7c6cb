// A launch from start to exec: decide, claim, bind, run.
#pragma once

#include <string>
#include <vector>

#include "agent/cores/bind/bind_request.hpp"

namespace nodeward::bind {

// As for env(1).
inline constexpr int kWrapperFailed = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

enum class OnFull { fail, wait, unbound };

// Becomes `command`. Returns only with an exit status: after a failed exec, or under --spawn.
Result<int> launch(const std::vector<std::string>& command, const BindOptions& choices, OnFull on_full,
                   Environment environment, const Warn& warn);

// Claims cores for `choices.job_shell`, binds the caller to them, and says so in `environment`. Where that
// cannot be done it warns, and returns false.
Result<bool> bind_for_job_shell(const BindOptions& choices, Environment& environment, const Warn& warn);

// Claims a plan that the dispatcher has made, binds the caller to it or to one task of it, and says so in
// `environment`. Processes that give the same `job` share one claim.
inline constexpr std::string_view kJobClaimPrefix = "job.";
Result<> bind_as_job(const std::string& job, const planner::Plan& plan, Rank rank, Environment& environment,
                     const Warn& warn);

}  // namespace nodeward::bind
