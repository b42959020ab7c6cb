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
};

// Takes the format of /proc/mounts too, which has no device numbers.
std::vector<Mount> parse_mounts(std::string_view text);
std::vector<Mount> read_mounts(const std::string& root);

// The mount that holds `path`; empty if there is no such path. Follows symbolic links, but never looks
// inside a network file system, which might hang.
std::optional<Mount> mount_holding(const std::string& root, const std::vector<Mount>& mounts,
                                   std::string path);

// The kernel's name for what a path in /dev leads to: "dm-0" for /dev/mapper/vg-scratch.
std::string device_name_of(const std::string& root, const std::string& dev_path);

// The names of the devices that the mount's source stands for: one, or all members of a btrfs.
std::vector<std::string> source_devices(const std::string& root, const Mount& mount);

}  // namespace nodeward::collectors
