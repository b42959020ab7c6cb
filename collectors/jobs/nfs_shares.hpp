// Divides each NFS file system's load among the jobs.
#pragma once

#include "collectors/jobs/job_table.hpp"
#include "collectors/jobs/shares.hpp"
#include "collectors/jobs/writeback.hpp"

namespace nodeward::jobs {

// The file system that blocks a thread: that of its call, or else the slowest on which its process has files.
const collectors::NfsFileSystem* find_blocking_nfs(const Thread& thread, pid_t process, const JobTable& table,
                                                   const collectors::NfsLoad& nfs);

// `traced` is empty where there is no trace, and `why_not` then says why.
std::vector<NfsShares> divide_nfs(const collectors::NfsLoad& nfs, const JobTable& table,
                                  const std::map<DeviceNumber, std::map<Party, Use>>& traced,
                                  const std::string& why_not);

}  // namespace nodeward::jobs
