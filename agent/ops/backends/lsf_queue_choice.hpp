// Chooses the LSF queue in which a rollout's jobs run.
#pragma once

#include "agent/ops/backends/lsf_output.hpp"
#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::backends::lsf {

struct QueueNeeds {
  std::string user;
  std::vector<BatchHost> hosts;  // those of the rollout
  bool waits_for_gaps = true;    // else no hold has to start
};

// Of the queues that surely can run a hold, one of the lowest priority. Where there is none, it takes one
// that probably can, and warns. It may ask `bhosts` which hosts a queue's list or requirement means.
Result<std::string> choose_queue(const std::vector<QueuePolicy>& queues, const QueueNeeds& needs,
                                 const Access& access);

}  // namespace nodeward::backends::lsf
