// Finds out why a job's threads have waited, from what the rest of the node did in the same interval.
#pragma once

#include "agent/base/id_set.hpp"
#include "collectors/accounts/stopwatch.hpp"
#include "collectors/jobs/monitor.hpp"

namespace nodeward::accounts {

// What is kept of a job between two intervals.
struct CauseMemory {
  std::optional<double> times_held_back;  // by a CPU quota
  std::optional<double> quota_cpus;       // if that held it back at its last wait
};

// For one interval.
class Causes {
 public:
  Causes(const jobs::JobTable& table, jobs::Monitor& monitor, const jobs::Shares& shares,
         const collectors::DiskLoad& disks, const collectors::NfsLoad& nfs)
      : table_(table), monitor_(monitor), shares_(shares), disks_(disks), nfs_(nfs) {}

  // `some_process` is one of the job's.
  std::vector<Episode> of(const Account& account, pid_t some_process, const Lap& lap, CauseMemory& memory);

 private:
  using UsersOfCpus =
      std::map<int, std::vector<std::pair<const jobs::Process*, double>>>;  // with their seconds

  [[nodiscard]] UsersOfCpus list_users_of_cpus() const;
  void explain_cpu_waits(const Account& account, pid_t some_process, const Lap& lap, CauseMemory& memory,
                         std::vector<Episode>& episodes);
  Episode find_neighbour(const Account& account, const IdSet& cpus);
  Episode find_disk(const Blocked& blocked);
  [[nodiscard]] Episode find_nfs(const Blocked& blocked) const;

  const jobs::JobTable& table_;
  jobs::Monitor& monitor_;
  const jobs::Shares& shares_;
  const collectors::DiskLoad& disks_;
  const collectors::NfsLoad& nfs_;
  std::optional<UsersOfCpus> users_of_cpus_;
};

}  // namespace nodeward::accounts
