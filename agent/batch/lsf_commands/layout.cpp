#include "agent/batch/lsf_commands/layout.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::lsf_commands {
namespace {

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) characters.push_back(take_character(text));
  return characters;
}

std::string fitted(const std::string& cell, const Column& column) {
  const std::string text = printable(cell);
  const auto width = static_cast<std::size_t>(std::abs(column.width));
  const std::vector<std::string_view> all = characters_of(text);
  if (all.size() > width && width > 0 && column.cut != Column::Cut::never) {
    return column.cut == Column::Cut::end ? join(std::span{all}.first(width), "")
                                          : "*" + join(std::span{all}.last(width - 1), "");
  }
  const std::string padding(width - std::min(width, all.size()), ' ');
  return column.width < 0 ? padding + text : text + padding;
}

std::time_t seconds_of(protocol::Time time) { return std::chrono::system_clock::to_time_t(time); }

}  // namespace

std::string FixedWidthTable::header() const {
  std::vector<std::string> titles;
  for (const Column& column : columns_) {
    const bool is_cut = column.cut != Column::Cut::never && column.width != 0;
    titles.push_back(is_cut ? column.title.substr(0, static_cast<std::size_t>(std::abs(column.width)))
                            : column.title);
  }
  return row(titles);
}

std::string FixedWidthTable::row(const std::vector<std::string>& cells) const {
  std::string line;
  for (std::size_t at = 0; at < std::min(cells.size(), columns_.size()); ++at)
    line.append(at == 0 ? "" : gap_).append(fitted(cells[at], columns_[at]));
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

std::string local_time(std::time_t time, const char* pattern) {
  std::tm local{};
  std::array<char, 64> text{};
  ::localtime_r(&time, &local);
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &local)};
}

std::string short_time(protocol::Time time) { return local_time(seconds_of(time), "%b %e %H:%M"); }

std::string dated_line(protocol::Time time, std::string_view text, bool wraps) {
  constexpr std::size_t kLineWidth = 79;
  constexpr std::size_t kIndent = 21;
  const std::string whole = formatted("{}: {}", local_time(seconds_of(time), "%a %b %e %T"), printable(text));
  std::string lines;
  std::size_t column = 0;
  for (const std::string_view character : characters_of(whole)) {
    if (wraps && column == kLineWidth) lines.append("\n").append(column = kIndent, ' ');
    lines += character;
    ++column;
  }
  return lines + "\n";
}

}  // namespace nodeward::lsf_commands
