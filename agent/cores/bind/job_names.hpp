// Which scheduler's job a process belongs to. Its cgroup says so where there is one. Otherwise its topmost
// ancestor that has a job's variables does, because a process further down may clear or forge them.
#pragma once

#include <unordered_map>

#include "collectors/processes.hpp"

namespace nodeward::bind {

struct ProcessJob {
  std::string id;      // such as 812[3]; empty: none
  std::string cgroup;  // the job's own, below the root of cgroup v2; empty: it has none
};

// From the text of /proc/PID/cgroup. Pure.
ProcessJob job_in_cgroups(std::string_view cgroups);
// Empty if the variables name none. Pure.
std::string job_in_variables(const Environment& environment);

// It reads a process's files once, and keeps the answer.
class JobNames {
 public:
  ProcessJob of(const collectors::ProcessStat& process) { return find(process, 0); }
  // " in job 812", or nothing.
  std::string phrase_for(pid_t pid);
  // Forgets the processes that were not asked about since the last call.
  void start_round();

 private:
  struct Known {
    std::uint64_t start_ticks = 0;
    ProcessJob job;
    int round = 0;
    int looks = 0;
  };

  ProcessJob find(const collectors::ProcessStat& process, int depth);
  ProcessJob look_up(const collectors::ProcessStat& process, int depth);

  std::unordered_map<pid_t, Known> known_;
  int round_ = 1;
};

}  // namespace nodeward::bind
