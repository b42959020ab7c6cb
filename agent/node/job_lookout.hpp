// Tells when a node without jobs may have got one, for much less than a sample costs. It looks only at the
// pids that the kernel has given out lately.
#pragma once

#include "collectors/jobs/job_table.hpp"
#include "collectors/kernel_file.hpp"

namespace nodeward::node {

class JobLookout {
 public:
  // Call it every few seconds. The processes in `table` are known not to be jobs.
  bool sees_a_sign(const jobs::JobTable& table, TimePoint now);
  // For when there will be no look for a while, in which the pids may go all the way round.
  void forget_pids() { earlier_pid_ = last_pid_ = 0; }

 private:
  std::vector<pid_t> list_candidates();

  collectors::KernelFile loadavg_;
  pid_t last_pid_ = 0;                    // that had been given out at the last look; 0: unknown
  pid_t earlier_pid_ = 0;                 // the same, at the look before
  std::map<pid_t, TimePoint> newcomers_;  // root's, with when each was first seen
  bool wants_second_look_ = true;
};

}  // namespace nodeward::node
