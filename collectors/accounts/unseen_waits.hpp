// How long a job waited for a CPU in children that came and went between two looks. Pure.
//
// Such a child leaves only its CPU time. But a thread that is ready either runs or waits. So the looks tell
// how many threads are ready on average, and what they did not spend in running, they spent in waiting.
#pragma once

#include <span>

#include "collectors/accounts/account.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::accounts {

class UnseenWaits {
 public:
  // Call it at each look. `unseen_run` is the part of the lap's running time that no thread accounts for.
  double estimate(std::span<const jobs::Process* const> processes, const Times& lap, double unseen_run);

 private:
  double last_ready_ = 0;
  // Sums over the recent looks. The older a look is, the less it counts.
  double looks_ = 0;
  double ready_looks_ = 0;  // those at which any thread was ready
  double ready_threads_ = 0;
  double running_threads_ = 0;  // on average, in the lap before each look
};

}  // namespace nodeward::accounts
