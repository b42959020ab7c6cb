// A disk's busy time, or an NFS file system's operations, divided among the jobs.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "collectors/diskstats.hpp"
#include "collectors/nfs_load.hpp"

namespace nodeward::jobs {

// An empty figure is unknown.
struct JobShare {
  std::string job;
  uid_t user = 0;
  std::optional<double> busy_percent;
  std::optional<double> requests_per_second;
  std::optional<double> mb_per_second;
};

struct DiskShares {
  enum class Method { trace, estimate };

  std::string name;
  std::optional<collectors::DiskFigures> figures;
  Method method = Method::estimate;
  std::vector<JobShare> jobs;  // the largest first
  std::optional<double> other_busy_percent;
  std::string other_process;  // the largest that belongs to no job, such as "rsync (pid 12)"
  std::vector<std::string> notes;
};

struct NfsJobShare {
  std::string job;
  uid_t user = 0;
  int blocked_threads = 0;        // at the end of the interval
  std::optional<double> percent;  // of the operations
  std::optional<double> operations_per_second;
  std::optional<double> mb_per_second;
  std::optional<double> await_ms;
};

struct NfsShares {
  collectors::NfsFileSystem file_system;
  bool is_traced = false;
  std::vector<NfsJobShare> jobs;  // the largest first
  std::optional<double> other_percent;
  std::vector<std::string> notes;
};

struct Shares {
  std::vector<DiskShares> disks;
  std::vector<NfsShares> nfs;
};

}  // namespace nodeward::jobs
