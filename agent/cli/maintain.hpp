// What the parts of `nodeward maintain` share.
#pragma once

#include "agent/cli/verb.hpp"
#include "agent/ops/maintenance/local_setup.hpp"

namespace nodeward::cli {

inline constexpr Option kWaitOption{"wait", 0, "", "follow the rollout until it ends or pauses"};
inline constexpr Option kJsonOption{"json", 0, "", "print the status as JSON"};

extern const Verb kMaintainStart;
extern const Verb kMaintainStatus;

// Reports the status. With --wait it first waits until the rollout has settled, and succeeds only if every
// host is done.
Result<Answer> report_rollout(const maintenance::RolloutStore& store, const Arguments& arguments,
                              const Environment& environment);
// Ends a command that has changed the record. It makes sure that a controller runs, then prints `news` or
// follows the rollout.
Result<Answer> hand_over(const maintenance::RolloutStore& store, const std::string& news,
                         const Arguments& arguments, const Environment& environment);

// "45s", "12m", "3h05m"
std::string brief_duration(std::int64_t seconds);

}  // namespace nodeward::cli
