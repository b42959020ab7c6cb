#include "agent/ops/setup/history.hpp"

#include <sys/stat.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/ops/setup/changes.hpp"

namespace nodeward::setup {
namespace {

std::multiset<std::string> lines_in(const std::string& path) {
  const std::string text = syntax::normalise_text(read_file(path).value_or("")).value_or("");
  std::multiset<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.emplace(trim(line));
  return lines;
}

}  // namespace

Result<SetupHistory> SetupHistory::read(const std::string& backup_directory) {
  SetupHistory history;
  std::vector<std::string> runs = list_directory(backup_directory);
  // Their names tell the time only to the second.
  std::ranges::stable_sort(runs, {}, [&](const std::string& run) {
    struct stat status {};
    ::stat(record_of(formatted("{}/{}", backup_directory, run)).c_str(), &status);
    return std::pair{status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  });
  for (const std::string& run : runs) {
    if (run.find(kRemovalSuffix) != std::string::npos) {
      history = {};
      continue;
    }
    for (const auto& [path, copy] : NW_TRY(read_backup(formatted("{}/{}", backup_directory, run)))) {
      if (copy.empty()) {
        history.created.insert(path);
      } else if (exists(copy + ".after")) {
        std::multiset<std::string>& added = history.added_lines[path];
        std::ranges::set_difference(lines_in(copy + ".after"), lines_in(copy),
                                    std::inserter(added, added.end()));
      } else {
        history.originals.emplace(path, copy);
      }
    }
  }
  return history;
}

bool SetupHistory::has_added(const std::string& path, std::string_view line) const {
  const auto file = added_lines.find(real_path(path).value_or(path));
  return file != added_lines.end() && file->second.contains(std::string{trim(line)});
}

bool SetupHistory::has_added_row(const std::string& path, std::string_view word) const {
  const auto file = added_lines.find(real_path(path).value_or(path));
  return file != added_lines.end() && std::ranges::any_of(file->second, [&](const std::string& line) {
           return contains(words(line), word);
         });
}

}  // namespace nodeward::setup
