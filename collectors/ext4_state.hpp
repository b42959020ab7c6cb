// After an error, ext4 on newer kernels takes no writes but still says `rw`, and announces nothing.
#pragma once

#include <sys/xattr.h>

#include <cerrno>

#include "collectors/mounts.hpp"

namespace nodeward::collectors {

// For a path on this machine, and the kernel's name for the device below it. `read` reads a file. It uses no
// disk and no privilege, but only a probe may call it.
template <typename Read>
bool has_ext4_stopped(const std::string& path, const std::string& device, const Read& read) {
  // One that has shut itself down fails this call, while stat() still works.
  if (::getxattr(path.c_str(), "security.nodeward", nullptr, 0) < 0 && errno == EIO) return true;
  return forbids_writes(read("/proc/fs/ext4/" + device + "/options"), '\n');
}

}  // namespace nodeward::collectors
