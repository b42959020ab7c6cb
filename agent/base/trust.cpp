#include "agent/base/trust.hpp"

#include <sys/stat.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

constexpr int kMaxLinks = 40;

Result<> check_one(const std::string& path, std::span<const uid_t> administrators) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return fail_errno("{}", printable(path));
  if (status.st_uid != 0 && !contains(administrators, status.st_uid)) {
    return fail("{} belongs to uid {}, who is not an administrator", printable(path), status.st_uid);
  }
  // In a sticky directory others cannot replace an entry, and the entry's own owner is checked next.
  const bool mode_matters =
      !S_ISLNK(status.st_mode) && (!S_ISDIR(status.st_mode) || (status.st_mode & S_ISVTX) == 0);
  const bool others_write =
      (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && status.st_gid != 0);
  if (mode_matters && others_write) {
    return fail("{} has mode {:04o}, so others can change it (chmod go-w)", printable(path),
                status.st_mode & 07777U);
  }
  return Ok{};
}

}  // namespace

Result<> check_only_administrators_can_change(const std::string& path,
                                              std::span<const uid_t> administrators) {
  std::string reached = "/";
  std::string ahead = path;
  NW_TRY(check_one(reached, administrators));
  for (int links = 0; !ahead.empty();) {
    std::string_view rest = ahead;
    const std::string next = resolve_path(reached, take_until(rest, '/'));
    NW_TRY(check_one(next, administrators));
    const auto target = read_link(next);
    if (target && ++links > kMaxLinks) return fail("{}: too many symbolic links", printable(path));
    if (!target) reached = next;
    if (target && target->starts_with('/')) reached = "/";
    ahead = target ? formatted("{}/{}", *target, rest) : std::string{rest};
  }
  return Ok{};
}

}  // namespace nodeward
