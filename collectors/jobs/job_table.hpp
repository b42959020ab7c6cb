// The one table of this node's jobs and processes, whichever scheduler started them.
//
// A process's cgroup names its job where there is one. Otherwise its topmost ancestor that has a job's
// variables does, because a process further down may clear or forge them.
//
// Only the processes that have run since the last refresh are read again.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "agent/base/clock.hpp"
#include "collectors/jobs/job_names.hpp"
#include "collectors/jobs/process_reader.hpp"
#include "collectors/mount_watch.hpp"
#include "collectors/processes.hpp"

namespace nodeward::jobs {

struct Process {
  collectors::ProcessStat stat;
  ProcessJob job;
  uid_t user = 0;                      // the real one; known only in a job
  std::optional<ProcessCounts> total;  // empty: we may not read it
  ProcessCounts recent;  // since the last refresh, with that of the children that have ended since
  std::optional<std::int64_t> cpu_nanoseconds;  // when it was last read
  double recent_cpu_seconds = 0;
  std::vector<Thread> threads;  // only in a job, and only if the table follows threads
  int slots = 0;                // of its job, if its own variables were read
  int looks = 0;                // for its job and its user
};

struct Job {
  uid_t owner = 0;
  int slots = 0;  // on this host; 0: unknown
  std::vector<pid_t> processes;
  std::set<std::string> cgroups;
};

struct Birth {
  pid_t pid = 0;
  pid_t parent = 0;
};

class JobTable {
 public:
  struct Options {
    bool follows_threads;
    // If this is not empty, our own descendants are a job of that name, whatever job we are in.
    std::string own_job;
  };

  // `root` is empty for this machine. The table is read at once.
  explicit JobTable(std::string root, Options options = {});

  // `births` ties the processes that have come and gone in between to their parents.
  void refresh(const std::vector<Birth>& births = {});

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] const std::map<std::string, Job>& jobs() const { return jobs_; }
  [[nodiscard]] const std::unordered_map<pid_t, Process>& processes() const { return living_; }
  [[nodiscard]] const collectors::MountTable& mounts() const { return mounts_.table(); }

  // The process itself if either of the last two refreshes saw it, else its nearest ancestor that one saw.
  // Null if none did.
  [[nodiscard]] const Process* find(pid_t pid) const;
  // " in job 812", or nothing.
  [[nodiscard]] std::string phrase_for(pid_t pid) const;

 private:
  using Unnamed = std::map<pid_t, std::string>;  // with the job that each one's own variables name

  std::vector<pid_t> list_processes();
  [[nodiscard]] ProcessReader::Request request_for(pid_t pid) const;
  void take_in(pid_t pid, ProcessReader::Reading reading, Unnamed& unnamed);
  void read_variables(Unnamed& unnamed);
  std::string name_job(pid_t pid, Unnamed& unnamed, int depth);
  void name_own_job();
  void read_new_threads(const std::vector<pid_t>& changed);
  void list_jobs();
  void count_recent_use();

  std::string root_;
  Options options_;
  collectors::MountWatch mounts_;
  ProcessReader reader_{root_, mounts_.table()};
  bool has_our_pids_;  // so the kernel's calls mean the same processes as the files do
  std::map<std::string, Job> jobs_;
  std::unordered_map<pid_t, Process> living_;
  std::unordered_map<pid_t, Process> earlier_;
  std::unordered_map<pid_t, pid_t> parents_;
};

}  // namespace nodeward::jobs
