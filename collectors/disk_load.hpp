// The load of the node's local disks, in two pools: hard disks and SSDs.
//
// In steady state a sample reads /proc/diskstats, the kernel's count of device events if any disk worked,
// one queue/iostats for a pool in which none did, and the state of each SCSI or NVMe disk. The rest of /sys
// is read only when a device comes, goes or changes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "collectors/collector.hpp"
#include "collectors/disk_inventory.hpp"
#include "collectors/kernel_file.hpp"

namespace nodeward::collectors {

class DiskLoad : public Collector {
 public:
  using Figure = double DiskFigures::*;

  void collect(const Sample& sample) override;

  // Throughput is a pool's sum; any other figure is its worst disk's. All are unknown while the kernel has
  // taken one of the pool's disks out of service.
  // The rotational disks or, on a node where none has been seen, the disks of any kind.
  [[nodiscard]] Reading disks(Figure figure) const;
  [[nodiscard]] Reading ssds(Figure figure) const;

  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  [[nodiscard]] const std::vector<std::string>& unmatched_rules() const { return unmatched_rules_; }

 private:
  enum PoolName { kRotational, kSolidState, kUndeclared };
  struct Pool {
    bool has_disks = false;
    bool has_failed_disk = false;
    std::optional<DiskFigures> figures;
    KernelFile iostats;
  };

  bool follow_devices(std::string_view diskstats);
  bool notice_device_events(const Sample& sample);
  void reinspect(const Sample& sample);
  void update_inventory(const Sample& sample);
  void check_states(const Sample& sample);
  void measure(const Sample& sample, Duration elapsed);
  std::optional<DiskChange> disk_change(Device& disk, const Sample& sample);
  static std::optional<DiskChange> trusted_change(Device& device, bool matters, Pool& pool,
                                                  const Sample& sample);
  [[nodiscard]] bool has_worked(const Device& disk) const;
  Pool& pool_of(const Device& device);

  KernelFile diskstats_;
  KernelFile event_count_;
  MountWatch mounts_;
  std::array<KernelFile, 32> state_files_;  // further disks share the last, so descriptors cannot run out
  std::optional<std::string> root_;
  std::optional<std::string> events_seen_;  // empty: this root does not tell
  bool readable_ = false;
  bool lost_rotational_ = false;
  std::vector<Device> devices_;
  std::vector<std::size_t> counted_;
  std::vector<std::string> unmatched_rules_;
  std::array<Pool, 3> pools_;
};

}  // namespace nodeward::collectors
