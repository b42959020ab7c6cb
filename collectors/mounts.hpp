// /proc/self/mountinfo: which block devices hold a directory.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectors/diskstats.hpp"

namespace nodeward::collectors {

struct Mount {
  DeviceNumber number;  // major 0: the file system has no one block device
  std::string point;
  std::string type;
  std::string source;
  bool is_mounted_read_only = false;
  bool is_file_system_read_only = false;  // wherever it is mounted; only mountinfo tells

  [[nodiscard]] bool is_read_only() const { return is_mounted_read_only || is_file_system_read_only; }
};

// Takes the format of /proc/mounts and /etc/fstab too, which has no device numbers.
std::vector<Mount> parse_mounts(std::string_view text);
std::vector<Mount> read_mounts(const std::string& root);
std::vector<Mount> read_fstab(const std::string& root);

// By the path's text alone. Of two mounts on one point, the later hides the earlier.
const Mount* deepest_mount(const std::vector<Mount>& mounts, std::string_view path);

// The mount that holds `path`; empty if there is no such path. Follows symbolic links, but never looks
// inside a network file system, which might hang.
std::optional<Mount> mount_holding(const std::string& root, const std::vector<Mount>& mounts,
                                   std::string path);

// The mount point in /etc/fstab that should hold `path`, if nothing is mounted there. It looks inside any
// file system on the way, so it may hang.
std::optional<std::string> missing_mount_point(const std::string& root, const std::vector<Mount>& mounts,
                                               const std::string& path);

// The kernel's name for what a path in /dev leads to: "dm-0" for /dev/mapper/vg-scratch.
std::string device_name_of(const std::string& root, const std::string& dev_path);

// The names of the devices that the mount's source stands for: one, or all members of a btrfs.
std::vector<std::string> source_devices(const std::string& root, const Mount& mount);

}  // namespace nodeward::collectors
