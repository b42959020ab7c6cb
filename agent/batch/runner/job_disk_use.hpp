// Each job's use of the disks, from the io.stat of its cgroups. That is one read for each at a sample.
#pragma once

#include "agent/batch/protocol/messages.hpp"
#include "agent/cores/job_io/estimate.hpp"
#include "collectors/disk_load.hpp"

namespace nodeward::runner {

class JobDiskUse {
 public:
  // `now` is the time of the disks' last sample, and only a new one counts. `cgroups` is empty where jobs
  // have none.
  void update(const std::string& cgroups, const collectors::DiskLoad& disks, TimePoint now);
  // Leaves the figures empty for a run that has not been measured.
  void fill_in(protocol::RunReport& report) const;

 private:
  std::map<std::string, job_io::CountsByDevice> counts_;  // by cgroup
  std::map<protocol::RunId, protocol::Usage> uses_;
  TimePoint last_update_;
};

}  // namespace nodeward::runner
