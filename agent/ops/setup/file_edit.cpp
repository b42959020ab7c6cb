#include "agent/ops/setup/file_edit.hpp"

#include "agent/base/text.hpp"

namespace nodeward::setup {
namespace {

constexpr std::size_t kContextLines = 3;

std::string printable_with_tabs(std::string_view text) {
  std::string shown;
  for (std::size_t tab = 0; (tab = text.find('\t')) != std::string_view::npos; text.remove_prefix(tab + 1))
    shown += printable(text.substr(0, tab)) + '\t';
  return shown + printable(text);
}

}  // namespace

FileEdit FileEdit::of(std::string_view bytes) {
  FileEdit edit;
  if (constexpr std::string_view kMark = "\ufeff"; bytes.starts_with(kMark)) edit.head_ = kMark;
  bytes.remove_prefix(edit.head_.size());
  if (bytes.ends_with('\x1a')) edit.tail_ = "\x1a";
  bytes.remove_suffix(edit.tail_.size());
  while (!bytes.empty()) {
    const std::string_view text = bytes.substr(0, bytes.find_first_of("\r\n"));
    bytes.remove_prefix(text.size());
    const std::string_view ending = bytes.substr(0, bytes.starts_with("\r\r\n") ? 3
                                                    : bytes.starts_with("\r\n") ? 2
                                                                                : 1);
    bytes.remove_prefix(ending.size());
    edit.lines_.push_back({std::string{text}, std::string{ending}});
  }
  return edit;
}

std::string_view FileEdit::line(int number) const {
  return lines_.at(static_cast<std::size_t>(number - 1)).text;
}

void FileEdit::insert_before(int number, std::string text) {
  if (std::cmp_greater(number, lines_.size())) return append(std::move(text));
  lines_.at(static_cast<std::size_t>(number - 1)).inserted.push_back(std::move(text));
}

void FileEdit::append(std::string text) { appended_.push_back(std::move(text)); }

void FileEdit::replace(int number, std::string text) {
  lines_.at(static_cast<std::size_t>(number - 1)).replacement = std::move(text);
}

void FileEdit::remove(int number) { lines_.at(static_cast<std::size_t>(number - 1)).is_removed = true; }

void FileEdit::comment_out(const syntax::Line& line) {
  for (int number = line.first_number; number <= std::min(line.last_number, line_count()); ++number)
    replace(number, formatted("#{}", this->line(number)));
}

void FileEdit::remove(const syntax::Line& line) {
  for (int number = line.first_number; number <= std::min(line.last_number, line_count()); ++number)
    remove(number);
}

void FileEdit::change_value(const syntax::Line& line, const std::string& value) {
  const std::string old_value = syntax::parse_assignment(line).value_or({}).value;
  std::string text{this->line(line.first_number)};
  if (text.find(old_value, text.find('=')) == std::string::npos || line.last_number > line.first_number)
    text = line.text;
  remove(line);
  lines_.at(static_cast<std::size_t>(line.first_number - 1)).is_removed = false;
  replace(line.first_number, text.replace(text.find(old_value, text.find('=')), old_value.size(), value));
}

std::vector<FileEdit::Row> FileEdit::rows() const {
  std::vector<Row> rows;
  std::string ending = "\n";
  for (const Original& line : lines_) {
    if (!line.ending.empty()) ending = line.ending;
    for (const std::string& text : line.inserted) rows.push_back({'+', text, ending});
    if (line.replacement || line.is_removed) rows.push_back({'-', line.text, ""});
    if (line.is_removed) continue;
    rows.push_back({line.replacement ? '+' : ' ', line.replacement.value_or(line.text),
                    appended_.empty() ? line.ending : ending});
  }
  // A last line that is continued would swallow the first new one.
  if (!appended_.empty() && !lines_.empty() && trim(lines_.back().text).ends_with('\\'))
    rows.push_back({'+', "", ending});
  for (const std::string& text : appended_) rows.push_back({'+', text, ending});
  return rows;
}

std::string FileEdit::bytes() const {
  std::string bytes = head_;
  for (const Row& row : rows()) {
    if (row.sign != '-') bytes += row.text + row.ending;
  }
  return bytes + tail_;
}

std::string FileEdit::diff(const std::string& path) const {
  const std::vector<Row> all = rows();
  const auto is_shown = [&](std::size_t at) {
    const auto near = std::span{all}.first(std::min(at + kContextLines + 1, all.size()));
    return std::ranges::any_of(near.subspan(at - std::min(at, kContextLines)),
                               [](const Row& row) { return row.sign != ' '; });
  };
  std::string text = formatted("--- {0}\n+++ {0}\n", printable(path));
  int old_lines = 0;
  int new_lines = 0;
  for (std::size_t at = 0; at < all.size();) {
    const int old_start = old_lines;
    const int new_start = new_lines;
    const bool shown = is_shown(at);
    std::string hunk;
    for (; at < all.size() && is_shown(at) == shown; ++at) {
      old_lines += all[at].sign != '+' ? 1 : 0;
      new_lines += all[at].sign != '-' ? 1 : 0;
      if (shown) hunk += all[at].sign + printable_with_tabs(all[at].text) + '\n';
    }
    if (!shown) continue;
    text += formatted("@@ -{},{} +{},{} @@\n{}", std::min(old_start + 1, old_lines), old_lines - old_start,
                      std::min(new_start + 1, new_lines), new_lines - new_start, hunk);
  }
  return text;
}

}  // namespace nodeward::setup
