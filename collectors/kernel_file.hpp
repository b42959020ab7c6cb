// A file of /proc or /sys that is read again and again: kept open, so that a sample costs only the reads.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "agent/base/fd.hpp"

namespace nodeward::collectors {

class KernelFile {
 public:
  // The text is valid until the next call. On failure errno tells why.
  std::optional<std::string_view> read(std::string_view root, std::string_view path);

 private:
  bool open();
  [[nodiscard]] bool was_replaced() const;
  std::optional<std::string_view> read_open_file();

  std::string path_;
  Fd file_;
  bool is_in_proc_ = false;
  std::optional<ino_t> ordinary_inode_;  // set for a captured file, which may be replaced under us
  std::string buffer_;
};

}  // namespace nodeward::collectors
