// Changes to a site's files, as data; and making them, each atomically and after a backup.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::setup {

struct Change {
  enum class Kind {
    edit,         // `content` replaces the file, which keeps its owner, mode and attributes
    program,      // `content` becomes an executable
    second_name,  // the file at `content` gets this name too
    copy,         // the file at `content` is copied here, with its owner and mode
    link,         // a symbolic link to `content`
    removal
  };

  Kind kind;
  std::string path;
  std::string content;
  std::string shown;  // a diff, or a line that says what and why
};

// Whether this user may make them all, so that a refusal does not come halfway.
Result<> check_rights(std::span<const Change> changes);

// Backs up into that directory, numbered if it is taken. Returns its path.
Result<std::string> make_changes(std::span<const Change> changes, const std::string& backup_directory);

struct BackedUp {
  std::string path;
  std::string copy;  // empty: there was no such file. Beside an edited file's copy lies COPY.after.
};

// The file in a backup directory that lists what make_changes() touched.
std::string record_of(const std::string& directory);
Result<std::vector<BackedUp>> read_backup(const std::string& directory);

}  // namespace nodeward::setup
