// The node's block devices, how they relate, and which of them count as its local disks.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "collectors/block_device.hpp"
#include "collectors/collector.hpp"
#include "collectors/diskstats.hpp"
#include "collectors/mount_watch.hpp"

namespace nodeward::collectors {

// Indexes refer to the one vector of all devices, which is in the order of /proc/diskstats.
struct Device {
  std::string name;
  DeviceNumber number;
  std::optional<BlockDevice> inspected;  // empty: /sys has yet to be asked

  // Set by take_inventory().
  DeviceKind kind = DeviceKind::not_a_disk;
  std::optional<std::size_t> part_of;  // a partition's disk, or a hidden NVMe path's head
  std::vector<std::size_t> paths;      // an NVMe head's hidden paths
  bool counted = false;
  bool repeats_counted_disk = false;  // stacked on one, so its bytes must not be added again
  std::optional<bool> rotational;
  std::string why;

  // Set at each sample.
  DiskCounters counters;
  std::optional<DiskChange> change;  // empty: new or reset
  bool was_accounted = true;
  std::string bad_state;  // the kernel's word, such as "offline", while a counted disk takes no requests
  std::optional<DiskFigures> figures;
};

// Inspects the devices that need it, and applies the site's rules; the last rule for a device wins. Returns
// the FILE:LINE of each rule that matched nothing.
std::vector<std::string> take_inventory(std::vector<Device>& devices, const Sample& sample,
                                        MountWatch& mounts);

// The disks below a file system, through partitions and stacked devices.
std::vector<std::size_t> disks_holding(std::vector<Device> devices, const Mount& mount, const Sample& sample);

// The kernel's word, such as "offline", if the disk takes no requests. `read` is given a path below the root.
template <typename Read>
std::string bad_state_of(const Device& disk, const std::vector<Device>& devices, const Read& read) {
  const auto state_of = [&](const Device& device) {
    if (!device.inspected || device.inspected->state_path.empty()) return std::string{};
    std::string state{read(device.inspected->state_path)};
    return is_out_of_service(state) ? state : std::string{};
  };
  std::string state = state_of(disk);
  // An NVMe head works as long as one of its paths does.
  for (const std::size_t path : disk.paths) {
    state = state_of(devices[path]);
    if (state.empty()) break;
  }
  return state;
}

// Whether what a rule matches can change while the devices stay the same, as by a mount.
bool can_change_unnoticed(const settings::DiskRule& rule);

}  // namespace nodeward::collectors
