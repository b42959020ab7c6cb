// Each job's use of all the disks together, in the terms of the load indices. Pure.
#pragma once

#include <map>

#include "collectors/disk_load.hpp"
#include "collectors/jobs/job_table.hpp"
#include "collectors/jobs/shares.hpp"

namespace nodeward::jobs {

// An empty figure is unknown.
struct DiskUse {
  std::optional<double> disk_busy_percent;  // its part of diskut
  std::optional<double> ssd_busy_percent;   // and of ssdut
  std::optional<double> mb_per_second;
};

using DiskUses = std::map<std::string, DiskUse>;  // by job

DiskUses sum_up(const std::vector<DiskShares>& all_shares, const collectors::DiskLoad& disks,
                const JobTable& table);

}  // namespace nodeward::jobs
