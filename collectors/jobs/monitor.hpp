// Divides each counted disk's busy time, and each NFS file system's load, among the node's jobs, one interval
// after another.
#pragma once

#include "collectors/collector_set.hpp"
#include "collectors/disk_load.hpp"
#include "collectors/jobs/estimate.hpp"
#include "collectors/jobs/job_table.hpp"
#include "collectors/jobs/nfs_attribution.hpp"
#include "collectors/jobs/shares.hpp"
#include "collectors/jobs/tracer.hpp"
#include "collectors/jobs/writeback.hpp"

namespace nodeward::jobs {

class Monitor {
 public:
  // `tracer` is an error where tracing is not to be had. The first interval starts now.
  Monitor(JobTable& table, collectors::CollectorSet& collectors, Result<std::unique_ptr<Tracer>> tracer,
          Duration interval);

  // Returns true if `other`, which may be -1, can be read. It may return early.
  bool wait(TimePoint until, int other);
  // Ends the interval, refreshes the table, and starts the next. Call it just after the collectors' sample.
  Shares refresh();

  [[nodiscard]] Duration elapsed() const { return elapsed_; }

  // The disks below a file system. With no such device, those below the files that the process has open.
  Disks disks_behind(DeviceNumber file_system, const Process& process);

  // Whether the last interval has counts from the job's own cgroups, which tell the devices apart.
  [[nodiscard]] bool has_cgroup_counts(const std::string& job) const;

 private:
  using Uses = std::map<Party, Use>;
  struct CgroupCounts {
    std::optional<CountsByDevice> before;
    std::optional<CountsByDevice> now;
  };

  [[nodiscard]] Party party_of(pid_t pid) const;
  const Disks& disks_used_by(const Process& process);
  const Disks& disks_below(const collectors::Mount& mount);
  void note_first_dirty_pages();
  [[nodiscard]] std::string why_untraced() const;
  std::map<DeviceNumber, Uses> settle_trace(const DeviceUse& use);
  DiskShares traced_shares(const collectors::Device& disk, const Uses& uses, Duration traced) const;
  void read_cgroups();
  [[nodiscard]] std::map<Party, Counts> counts_of_cgroups(const collectors::Device& disk) const;
  DiskShares estimated_shares(const collectors::Device& disk);
  void name_other_process(const Party& party, DiskShares& shares) const;

  JobTable& table_;
  const collectors::CollectorSet& collectors_;
  const collectors::DiskLoad& disks_;
  const collectors::NfsLoad& nfs_;
  Result<std::unique_ptr<Tracer>> tracer_;
  Attribution attribution_;
  NfsAttribution nfs_attribution_;
  DirtyPages dirty_pages_;
  TimePoint last_refresh_;
  Duration elapsed_{};
  std::map<std::string, uid_t> users_;  // of each job seen; an ended one may still be charged for writeback
  std::map<std::string, CgroupCounts> cgroups_;  // by path

  // These last for one refresh.
  std::set<std::string> jobs_with_counts_;
  std::map<std::string, Disks> disks_of_mounts_;
  std::map<pid_t, Disks> disks_of_processes_;
};

}  // namespace nodeward::jobs
