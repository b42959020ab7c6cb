// The node's processes from one look to the next: whose job each is, and what it has read and written.
#pragma once

#include <unordered_map>

#include "agent/cores/bind/job_names.hpp"
#include "agent/cores/job_io/tracer.hpp"

namespace nodeward::job_io {

// From /proc/PID/io, which names no device.
struct ProcessCounts {
  double read_bytes = 0;
  double written_bytes = 0;  // left in the page cache, or written directly
  double calls = 0;

  void add(const ProcessCounts& other, double factor);
};

struct Process {
  collectors::ProcessStat stat;
  bind::ProcessJob job;
  uid_t user = 0;
  std::optional<ProcessCounts> total;  // empty: we may not read it
  ProcessCounts recent;                // since the last look, with that of the children that have ended since
};

class Census {
 public:
  // `births` ties the processes that have come and gone in between to their parents.
  void look(const std::vector<Birth>& births);

  [[nodiscard]] const std::unordered_map<pid_t, Process>& living() const { return living_; }
  // The process itself if it was seen at either look, else its nearest ancestor that was. Null if none was.
  [[nodiscard]] const Process* find(pid_t pid) const;

 private:
  void count_recent_use();

  bind::JobNames jobs_;
  std::unordered_map<pid_t, Process> living_;
  std::unordered_map<pid_t, Process> earlier_;
  std::unordered_map<pid_t, pid_t> parents_;
};

}  // namespace nodeward::job_io
