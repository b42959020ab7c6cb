// From successive looks at a job's threads to where their time went. Pure.
//
// The kernel counts exactly how long a thread ran, and how long it waited for a CPU. The rest of its time
// goes to whatever it is seen to wait for. A child that comes and goes between two looks leaves only its CPU
// time, so a young thread that is seen blocked stands for those that are not seen.
#pragma once

#include <span>
#include <unordered_map>

#include "collectors/accounts/account.hpp"
#include "collectors/accounts/unseen_waits.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::accounts {

struct Blocked {
  const jobs::Process* process;
  const jobs::Thread* thread;
  Part part;
  double seconds;
};

struct Lap {
  Times times;
  std::vector<Blocked> blocked;
  std::vector<const jobs::Thread*> busy;  // those that have run, or are ready to
  double major_faults = 0;
  bool lacks_cpu_waits = false;
  bool has_hidden_waits = false;
};

class Stopwatch {
 public:
  struct Look {
    std::span<const jobs::Process* const> processes;
    double seconds;        // since the last look
    double uptime;         // on the clock of the processes' start times
    Part waits_for_pages;  // what it means just now if a thread waits for a page
  };

  // The first look counts all that the job has done so far.
  Lap lap(const Look& look);

 private:
  struct Known {
    std::uint64_t start_ticks = 0;
    std::uint64_t run_ns = 0;
    std::uint64_t wait_ns = 0;
    double unexplained = 0;                              // seconds
    jobs::Activity last_wait = jobs::Activity::running;  // running: none has been seen
    bool has_ended = false;
    bool is_ready = false;
    double wait_in_advance = 0;  // seconds of waiting for a CPU that the kernel has yet to count

    // The seconds in which it has waited for a CPU since `old`.
    double count_wait(const Known& old, double not_running);
  };

  Known count_thread(const jobs::Process& process, const jobs::Thread& thread, const Look& look, Lap& lap);
  void count_unseen_children(const Look& look, Lap& lap);
  void guess_lost_work(Times& times);

  std::unordered_map<pid_t, Known> threads_;
  double cpu_seconds_ = 0;  // of the processes and their ended children, at the last look
  double faults_ = 0;
  double unseen_cpu_seconds_ = 0;
  UnseenWaits unseen_waits_;
  Times last_;  // of the last lap
};

double seconds_of_ticks(std::uint64_t ticks);

}  // namespace nodeward::accounts
