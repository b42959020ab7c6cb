// Files in a directory that every user can write to, where any name may have been planted.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>

#include "agent/base/fd.hpp"

namespace nodeward::bind {

// A file that is still being written, or whose writer was killed. Removing one never does harm.
inline constexpr std::string_view kDraftPrefix = "draft.";

struct OpenEntry {
  Fd file;
  struct stat status {};
};

class SharedDirectory {
 public:
  // Only the files whose names begin with `prefix` count, and they are named without it.
  explicit SharedDirectory(std::string path, std::string prefix = "")
      : path_(std::move(path)), prefix_(std::move(prefix)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(std::string_view name) const;

  // Visits every name that is there from the start of the call to its end. It stops at an error of `visit`.
  [[nodiscard]] Result<> list(const std::function<Result<>(std::string_view name)>& visit) const;
  [[nodiscard]] std::optional<struct stat> status_of(std::string_view name) const;
  // Opens only a regular file: never through a link, and never waiting on a FIFO or a lease. A file that it
  // creates is private.
  [[nodiscard]] Result<OpenEntry> open(std::string_view name, int flags) const;
  // The file appears whole, or not at all. It can grow to `room` bytes even if the file system fills up.
  [[nodiscard]] Result<Fd> publish(std::string_view name, std::string_view text, mode_t mode,
                                   std::size_t room = 0) const;
  void remove(std::string_view name) const;

 private:
  std::string path_;
  std::string prefix_;
};

// What the file held when it was opened.
Result<std::string> read_entry(const OpenEntry& entry);

inline bool is_lack_of_space(const Error& error) { return error.code == ENOSPC || error.code == EDQUOT; }

}  // namespace nodeward::bind
