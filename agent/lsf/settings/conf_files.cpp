#include "agent/lsf/settings/conf_files.hpp"

#include <algorithm>

#include "agent/base/text.hpp"

namespace nodeward::settings {
namespace {

bool names_hosts(const syntax::Document& settings) {
  return std::ranges::any_of(settings.sections, [](const syntax::Section& section) {
    return std::ranges::any_of(syntax::parse_table(section).rows, [](const syntax::Row& row) {
      return !row["HOSTS"].empty() && !contains(words("all default"), lower(row["HOSTS"]));
    });
  });
}

// A whole file may lack its last line end too. But its last line would hardly be the start of an earlier one.
bool is_cut_short(std::string_view text, std::string_view earlier) {
  const std::string_view last = text.substr(text.rfind('\n') + 1);
  const std::vector<std::string_view> lines = split(earlier, '\n');
  const auto is_whole = [&](std::string_view line) { return trim(line) == trim(last); };
  return !trim(last).empty() && std::ranges::none_of(lines, is_whole) &&
         std::ranges::any_of(lines, [&](std::string_view line) { return line.starts_with(last); });
}

}  // namespace

ConfFiles ConfFiles::read(const std::optional<std::string>& named, const syntax::SiteFiles& files) {
  ConfFiles taken;
  const auto copy = [&](const std::string& path) {
    Result<std::string> bytes = syntax::read_document_bytes(path);
    taken.copies_[path] = bytes ? Copy{true, *bytes} : Copy{false, bytes.error().message};
    return bytes;
  };
  taken.paths_ = named ? std::vector{*named} : files.nodeward_confs();
  if (names_hosts(syntax::read_documents(taken.paths_, copy)))
    taken.lsb_hosts_path_ = files.batch_file("lsb.hosts").value_or("");
  if (!taken.lsb_hosts_path_.empty()) syntax::read_documents({taken.lsb_hosts_path_}, copy);
  return taken;
}

std::string ConfFiles::encoded() const {
  std::string line;
  const auto add = [&](std::string_view field) {
    line += replace_all(replace_all(replace_all(field, "%", "%p"), "\n", "%n"), "|", "%b") + '|';
  };
  add(join(paths_, "\n"));
  add(lsb_hosts_path_);
  for (const auto& [path, copy] : copies_) {
    add(path);
    add((copy.is_read ? "+" : "-") + copy.text);
  }
  return line;
}

ConfFiles ConfFiles::decode(std::string_view line) {
  const auto next = [&] {
    return replace_all(replace_all(replace_all(take_until(line, '|'), "%b", "|"), "%n", "\n"), "%p", "%");
  };
  ConfFiles files;
  const std::string paths = next();
  for (const std::string_view path : split(paths, '\n')) files.paths_.emplace_back(path);
  files.lsb_hosts_path_ = next();
  while (!line.empty()) {
    Copy& copy = files.copies_[next()];
    copy.text = next();
    copy.is_read = copy.text.starts_with('+');
    copy.text.erase(0, 1);
  }
  return files;
}

std::vector<std::string> ConfFiles::all_paths() const {
  std::vector<std::string> all;
  for (const auto& [path, copy] : copies_) all.push_back(path);
  return all;
}

Result<std::string> ConfFiles::bytes_of(const std::string& path) const {
  const auto copy = copies_.find(path);
  if (copy == copies_.end()) return fail("{} was not read", printable(path));
  if (!copy->second.is_read) return Error{copy->second.text};
  return copy->second.text;
}

syntax::Document ConfFiles::settings() const {
  return syntax::read_documents(paths_, [this](const std::string& path) { return bytes_of(path); });
}

syntax::Document ConfFiles::lsb_hosts() const {
  if (lsb_hosts_path_.empty()) return {};
  return syntax::read_documents({lsb_hosts_path_},
                                [this](const std::string& path) { return bytes_of(path); });
}

std::string ConfFiles::find_damage(const ConfFiles& earlier) const {
  for (const Error& mistake : settings().mistakes) {
    if (mistake.code == syntax::kUnreadable || mistake.code == syntax::kIncomplete) return mistake.message;
  }
  for (const auto& [path, copy] : copies_) {
    const std::string before = earlier.bytes_of(path).value_or("");
    if (before.empty()) continue;
    if (!copy.is_read) return copy.text;
    if (copy.text.empty())
      return printable(path) + " is empty; to have no settings, remove it or leave a comment in it";
    if (is_cut_short(copy.text, before))
      return printable(path) + " seems to stop in the middle of a line; if it is whole, end its last line";
  }
  return "";
}

}  // namespace nodeward::settings
