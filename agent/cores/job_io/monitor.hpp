// Divides each counted disk's busy time among the node's jobs, one interval after another.
#pragma once

#include "agent/cores/job_io/census.hpp"
#include "agent/cores/job_io/estimate.hpp"
#include "agent/cores/job_io/shares.hpp"
#include "agent/cores/job_io/writeback.hpp"
#include "collectors/collector_set.hpp"
#include "collectors/disk_load.hpp"

namespace nodeward::job_io {

class Monitor {
 public:
  // `tracer` is an error where tracing is not to be had. The first interval starts now.
  Monitor(settings::CollectorSettings settings, Result<std::unique_ptr<Tracer>> tracer, Duration interval);

  // Returns true if `other`, which may be -1, can be read. It may return early.
  bool wait(TimePoint until, int other);
  // Ends the interval, and starts the next.
  std::vector<DiskShares> refresh();

  [[nodiscard]] const Census& census() const { return census_; }

 private:
  using Uses = std::map<Party, Use>;
  struct JobCounts {
    std::optional<CountsByDevice> before;
    std::optional<CountsByDevice> now;
  };

  [[nodiscard]] Party party_of(pid_t pid) const;
  const Disks& disks_used_by(const Process& process);
  void note_first_dirty_pages();
  std::map<DeviceNumber, Uses> settle_trace(const DeviceUse& use);
  DiskShares traced_shares(const collectors::Device& disk, const Uses& uses, Duration traced) const;
  void read_cgroups();
  DiskShares estimated_shares(const collectors::Device& disk);
  void name_other_process(const Party& party, DiskShares& shares) const;

  collectors::CollectorSet collectors_;
  const collectors::DiskLoad& disks_;
  Result<std::unique_ptr<Tracer>> tracer_;
  Attribution attribution_;
  Census census_;
  DirtyPages dirty_pages_;
  TimePoint last_refresh_;
  Duration elapsed_{};
  std::map<std::string, uid_t> users_;  // of each job seen; an ended one may still be charged for writeback
  std::map<std::string, JobCounts> cgroups_;  // by job

  // These last for one refresh.
  collectors::MountWatch mounts_;
  std::map<std::string, Disks> disks_of_mounts_;
  std::map<pid_t, Disks> disks_of_processes_;
};

}  // namespace nodeward::job_io
