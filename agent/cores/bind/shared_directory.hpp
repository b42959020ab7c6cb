// Files in a directory that every user can write to, where any name may have been planted.
#pragma once

#include <sys/stat.h>

#include <string>

#include "agent/base/clock.hpp"
#include "agent/base/fd.hpp"

namespace nodeward::bind {

struct OpenEntry {
  Fd file;
  struct stat status {};
};

// Opens only a regular file with no other name: never through a link, and never waiting on a FIFO or a
// lease. A file that it creates is private.
Result<OpenEntry> open_entry(int directory, const std::string& name, int flags);

// Takes the exclusive flock, unless somebody holds it past `deadline`.
bool lock_by(int fd, TimePoint deadline);

}  // namespace nodeward::bind
