// /sys/block: what kind of thing a line of /proc/diskstats is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nodeward::collectors {

enum class DeviceKind { local, partition, nvme_path, stacked, remote, removable, not_a_disk };

struct BlockDevice {
  DeviceKind kind = DeviceKind::not_a_disk;
  std::string_view why;      // the evidence for `kind`, for people
  bool provisional = false;  // /sys may not have been ready
  std::optional<bool> rotational;
  bool accounted = true;
  std::string iostats_path;  // below the root: the file that `accounted` came from
  std::string state_path;    // below the root; empty where the driver has no such file
  std::string sequence;      // diskseq: changes when the name passes to another disk
};

// For a whole device; partitions have no entry in /sys/block.
BlockDevice inspect_block_device(const std::string& root, std::string_view name);

// Whether a SCSI or NVMe device in this state takes no requests. Other drivers' words mean that it does.
bool is_out_of_service(std::string_view state);

// By name alone: sda1 of sda, nvme0n1p1 of nvme0n1, but not sdaa of sda nor nvme0n10 of nvme0n1.
bool is_partition_of(std::string_view name, std::string_view disk);

// "nvme0n1" for the hidden multipath device "nvme0c3n1"; empty for any other name.
std::optional<std::string> nvme_head_of(std::string_view name);

// The devices, or partitions, directly below a stacked device.
std::vector<std::string> members_of(const std::string& root, std::string_view name);

bool is_multipath_volume(const std::string& root, std::string_view name);

// The serial numbers and world-wide names that the kernel knows.
std::vector<std::string> hardware_ids(const std::string& root, std::string_view name);

}  // namespace nodeward::collectors
