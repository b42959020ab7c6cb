// /proc/self/mountinfo and /etc/fstab: what is mounted where, and which block devices hold it.
#pragma once

#include <map>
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
  std::string options;                    // of this mount, separated by commas
  bool is_file_system_read_only = false;  // wherever it is mounted; only mountinfo tells
  std::string id;                         // the kernel's
  std::string directory;                  // which directory of the file system is mounted
  std::string server_address;             // of NFS; only mountinfo tells

  bool operator==(const Mount&) const = default;
  [[nodiscard]] bool has_option(std::string_view option) const;
  [[nodiscard]] bool is_mounted_read_only() const { return has_option("ro"); }
  [[nodiscard]] bool is_read_only() const { return is_file_system_read_only || is_mounted_read_only(); }
  // These go by the type alone. A user chooses the source of a FUSE mount, and GPFS's looks like a device.
  [[nodiscard]] bool is_on_disks() const;
  [[nodiscard]] bool needs_no_server() const;
  [[nodiscard]] bool is_nfs() const { return type == "nfs" || type == "nfs4"; }
  [[nodiscard]] bool is_ext4() const {
    return type.starts_with("ext");
  }  // its driver serves ext2 and ext3 too
};

// The kernel writes a blank in a path as \040.
std::string unescape(std::string_view text);

// The value of NAME=VALUE among options that are separated by commas.
std::string_view option_value(std::string_view options, std::string_view name);

// For a file system's own options, separated by `separator`.
bool forbids_writes(std::string_view options, char separator = ',');

class MountTable {
 public:
  MountTable() = default;
  explicit MountTable(std::vector<Mount> mounts);

  [[nodiscard]] const std::vector<Mount>& all() const { return mounts_; }
  // These go by the path's text alone. Of two mounts on one point, the later hides the earlier.
  [[nodiscard]] const Mount* at(std::string_view point) const;
  [[nodiscard]] const Mount* holding(std::string_view path) const;
  [[nodiscard]] bool has_mount_at_or_below(const std::string& path) const;
  [[nodiscard]] bool is_reached_without_server(std::string_view path) const;
  // True in a service with ProtectSystem=strict, where our mounts' `ro` says nothing about the jobs' mounts.
  [[nodiscard]] bool is_read_only_view() const;

 private:
  std::vector<Mount> mounts_;
  std::map<std::string, std::size_t, std::less<>> by_point_;
};

// Takes the format of /proc/mounts too, which has no device numbers.
MountTable parse_mounts(std::string_view text);
MountTable parse_fstab(std::string_view text);

bool is_at_or_below(std::string_view path, std::string_view directory);

// The mount that holds `path`; null if there is no such path. Follows symbolic links, but never looks inside
// a network file system, which might hang.
const Mount* mount_holding(const std::string& root, const MountTable& mounts, const std::string& path);

// The line of /etc/fstab that should hold `path`, if nothing is mounted there.
const Mount* missing_mount(const std::string& root, const MountTable& mounts, const MountTable& fstab,
                           const std::string& path);

// The kernel's name for what a path in /dev leads to: "dm-0" for /dev/mapper/vg-scratch.
std::string device_name_of(const std::string& root, const std::string& dev_path);

// The kernel's name for the mount's device, or for the first of several. Empty if there is none.
std::string device_below(const std::string& root, const Mount& mount);

// The names of the devices that the mount's source stands for: one, or all members of a btrfs.
std::vector<std::string> source_devices(const std::string& root, const Mount& mount);

}  // namespace nodeward::collectors
