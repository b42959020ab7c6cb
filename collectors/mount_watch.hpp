// The mounts as they are now. A node may have thousands, so the list is read again only when it has changed.
#pragma once

#include <sys/stat.h>

#include "agent/base/fd.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::collectors {

class MountWatch {
 public:
  // True if it has read the list again.
  bool refresh(const std::string& root);
  // For a change that the kernel does not announce, as when a file system turns read-only after an error.
  void forget() { file_ = Fd{}; }

  [[nodiscard]] const MountTable& table() const { return table_; }
  // Why the table is empty, if the list could not be read.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  [[nodiscard]] bool has_changed() const;
  Result<std::string> read_list();

  std::string root_;
  std::string path_;
  Fd file_;
  struct stat status_ {};
  MountTable table_;
  std::optional<Error> failure_;
};

}  // namespace nodeward::collectors
