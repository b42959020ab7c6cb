#include "collectors/mount_watch.hpp"

#include <fcntl.h>
#include <poll.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {

bool MountWatch::refresh(const std::string& root) {
  if (file_ && root == root_ && !has_changed()) return false;
  root_ = root;
  const Result<std::string> text = read_list();
  table_ = text ? parse_mounts(*text) : MountTable{};
  // A captured root need not have the list.
  const bool has_failed = !text && (root.empty() || text.error().code != ENOENT);
  failure_ = has_failed ? std::optional{text.error()} : std::nullopt;
  if (!text) forget();
  return true;
}

bool MountWatch::has_changed() const {
  pollfd news{file_.get(), POLLPRI, 0};
  if (::poll(&news, 1, 0) != 0) return true;
  if (status_.st_size == 0 && root_.empty()) return false;
  // An ordinary file announces nothing.
  struct stat now {};
  return ::stat(path_.c_str(), &now) != 0 || now.st_ino != status_.st_ino || now.st_size != status_.st_size ||
         now.st_mtim.tv_sec != status_.st_mtim.tv_sec || now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

Result<std::string> MountWatch::read_list() {
  forget();
  for (const char* name : {"/proc/self/mountinfo", "/proc/mounts"}) {
    path_ = root_ + name;
    file_ = Fd{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
    if (file_ || errno != ENOENT) break;
  }
  if (!file_ || ::fstat(file_.get(), &status_) != 0) return fail_errno("{}", printable(path_));
  return read_all(file_.get(), 64 * kMiB).within(printable(path_));
}

}  // namespace nodeward::collectors
