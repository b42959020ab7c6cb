// What earlier runs of `nodeward setup` did, as their backups show. Without backups it knows nothing.
#pragma once

#include <map>
#include <set>
#include <string>

#include "agent/base/result.hpp"

namespace nodeward::setup {

// Ends the name of the backup that a removal makes. The runs before it have been taken back.
inline constexpr std::string_view kRemovalSuffix = "-removal";

struct SetupHistory {
  std::map<std::string, std::multiset<std::string>> added_lines;  // by the real path of their file; trimmed
  std::set<std::string> created;                                  // paths that did not exist before
  std::map<std::string, std::string> originals;  // for each path that was replaced or moved, its first backup

  // Fails if there are backups that this user may not read.
  static Result<SetupHistory> read(const std::string& backup_directory);

  [[nodiscard]] bool has_added(const std::string& path, std::string_view line) const;
  // Whether an added line of that file has this word.
  [[nodiscard]] bool has_added_row(const std::string& path, std::string_view word) const;
};

}  // namespace nodeward::setup
