// After an error, ext4 on newer kernels takes no writes but still says `rw`, and announces nothing.
#pragma once

#include <fcntl.h>
#include <sys/xattr.h>

#include <cerrno>

#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::collectors {

// For a directory on this machine, and the kernel's name for the device below it. `read` reads a file. Only a
// probe may call it.
template <typename Read>
Result<bool> has_ext4_stopped(const Mount& mount, const std::string& path, const std::string& device,
                              const Read& read) {
  // One that has shut itself down fails this call, while stat() still works.
  if (::getxattr(path.c_str(), "security.nodeward", nullptr, 0) < 0 && errno == EIO) return true;
  // The count lasts until the next fsck, so by itself it is no fault.
  if (parse_number(read("/sys/fs/ext4/" + device + "/errors_count")).value_or(0) == 0) return false;
  if (forbids_writes(read("/proc/fs/ext4/" + device + "/options"), '\n')) return true;
  // On some kernels only a write tells. This file has no name and no data.
  if (mount.is_read_only() || Fd{::open(path.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)}) return false;
  if (errno == EACCES) return fail("it has had errors, and only root can try whether it still takes writes");
  return errno == EROFS || errno == EIO;
}

}  // namespace nodeward::collectors
