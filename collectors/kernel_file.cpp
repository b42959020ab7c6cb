#include "collectors/kernel_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/base/files.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::size_t kPageBytes = 4096;
constexpr std::size_t kLargestFileBytes = 64 * kMiB;

}  // namespace

std::optional<std::string_view> KernelFile::read(std::string_view root, std::string_view path) {
  const bool same_path =
      path_.size() == root.size() + path.size() && path_.starts_with(root) && path_.ends_with(path);
  if (same_path && file_ && !was_replaced()) {
    // Falls through where the device behind the file was removed and added again.
    if (const auto text = read_open_file()) return text;
  }
  path_.assign(root).append(path);
  return open() ? read_open_file() : std::nullopt;
}

bool KernelFile::open() {
  file_ = Fd{};
  file_ = Fd{::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct statfs file_system {};
  if (!file_ || ::fstatfs(file_.get(), &file_system) != 0) return false;
  ordinary_inode_.reset();
  struct stat status {};
  is_in_proc_ = file_system.f_type == PROC_SUPER_MAGIC;
  const bool from_kernel = is_in_proc_ || file_system.f_type == SYSFS_MAGIC;
  if (!from_kernel && ::fstat(file_.get(), &status) == 0) ordinary_inode_ = status.st_ino;
  return true;
}

bool KernelFile::was_replaced() const {
  if (!ordinary_inode_) return false;
  struct stat status {};
  return ::stat(path_.c_str(), &status) != 0 || status.st_ino != *ordinary_inode_;
}

std::optional<std::string_view> KernelFile::read_open_file() {
  for (std::size_t size = 0; size < kLargestFileBytes;) {
    if (buffer_.size() < size + kPageBytes) buffer_.resize(size + kPageBytes);
    const ssize_t count =
        ::pread(file_.get(), &buffer_[size], buffer_.size() - size, static_cast<off_t>(size));
    if (count < 0) return std::nullopt;
    size += static_cast<std::size_t>(count);
    // /proc hands over whole records, such as a disk with all its partitions, so a short read is not its end.
    if (is_in_proc_ ? count == 0 : size < buffer_.size()) return std::string_view{buffer_.data(), size};
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace nodeward::collectors
