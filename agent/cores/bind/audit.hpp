// Compares the ledger's claims with each other and with what the kernel is really doing.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/cores/bind/claim.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::bind {

struct AuditFinding {
  std::string_view kind;  // "overlap", "cpus", "memory" or "gpu"
  std::vector<pid_t> pids;
  std::string message;
};

struct Audit {
  std::size_t launches = 0;
  std::size_t processes = 0;
  std::vector<AuditFinding> findings;
  std::vector<std::string> unchecked;  // what could not be seen, and so is not known to be right
};

// `machine` is needed only for its GPUs.
Audit audit(const std::vector<Claim>& claims, const LivenessProbe& probe, const jobs::JobTable& table,
            planner::Machine machine);

// From /proc/PID/numa_maps: the KiB of private memory on each node. Pages of files are left out, because they
// lie wherever their first reader put them.
std::map<int, std::uint64_t> private_kib_by_node(std::string_view numa_maps);

}  // namespace nodeward::bind
