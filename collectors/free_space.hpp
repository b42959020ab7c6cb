// How much an ordinary user may still write in a file system.
#pragma once

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "agent/base/result.hpp"
#include "collectors/collector.hpp"

namespace nodeward::collectors {

struct FreeSpace {
  double mb = 0;
  double total_mb = 0;
  double inodes = 0;
  double total_inodes = 0;  // 0: the file system has no fixed number
  bool is_read_only = false;
  dev_t device = 0;

  [[nodiscard]] bool has_no_inodes() const { return total_inodes > 0 && inodes == 0; }
};

// It can hang, so only a probe may call it.
inline Result<FreeSpace> measure_free_space(const std::string& path) {
  // An XFS that has shut itself down fails stat(), but not statvfs().
  struct stat status {};
  struct statvfs space {};
  if (::stat(path.c_str(), &status) != 0 || ::statvfs(path.c_str(), &space) != 0)
    return Error{std::strerror(errno), errno};
  const double mb_per_block = static_cast<double>(space.f_frsize) / kBytesPerMb;
  return FreeSpace{.mb = static_cast<double>(space.f_bavail) * mb_per_block,
                   .total_mb = static_cast<double>(space.f_blocks) * mb_per_block,
                   .inodes = static_cast<double>(space.f_favail),
                   .total_inodes = static_cast<double>(space.f_files),
                   .is_read_only = (space.f_flag & ST_RDONLY) != 0,
                   .device = status.st_dev};
}

}  // namespace nodeward::collectors
