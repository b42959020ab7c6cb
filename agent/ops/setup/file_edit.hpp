// Changes to some lines of somebody's file, which leave every other byte as it is. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/lsf/syntax/document.hpp"

namespace nodeward::setup {

// Lines are numbered as in the original, from 1, and as syntax::Line counts them.
class FileEdit {
 public:
  static FileEdit of(std::string_view bytes);

  // Without its line end.
  [[nodiscard]] std::string_view line(int number) const;

  // A new line ends as its neighbour does.
  void insert_before(int number, std::string text);
  void append(std::string text);
  void replace(int number, std::string text);
  void remove(int number);

  // These take all of a line that is continued.
  void comment_out(const syntax::Line& line);
  void remove(const syntax::Line& line);
  // Of a KEY=value line. Its layout and its comment stay, unless the value is continued.
  void change_value(const syntax::Line& line, const std::string& value);

  [[nodiscard]] int line_count() const { return static_cast<int>(lines_.size()); }

  [[nodiscard]] std::string bytes() const;
  // In the unified format, and safe on a terminal.
  [[nodiscard]] std::string diff(const std::string& path) const;

 private:
  struct Original {
    std::string text;
    std::string ending;
    std::vector<std::string> inserted;  // before it
    std::optional<std::string> replacement;
    bool is_removed = false;
  };
  struct Row {
    char sign;  // as in a diff
    std::string text;
    std::string ending;
  };

  [[nodiscard]] std::vector<Row> rows() const;

  std::string head_;  // a byte order mark
  std::string tail_;  // DOS's end-of-file mark
  std::vector<Original> lines_;
  std::vector<std::string> appended_;
};

}  // namespace nodeward::setup
