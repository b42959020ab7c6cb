// Changes to some lines of somebody's file, which leave every other byte as it is. Pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/syntax/document.hpp"

namespace nodeward::admin {

// Lines are numbered as in the original, from 1, and as syntax::Line counts them.
class Draft {
 public:
  // Fails for UTF-16, which LSF cannot read either.
  static Result<Draft> of(std::string_view bytes);

  // Without its line end.
  [[nodiscard]] std::string_view line(int number) const;

  // A new line ends as its neighbour does.
  void insert_before(int number, std::string text);
  void append(std::string text);
  void comment_out(const syntax::Line& line);

  [[nodiscard]] std::string bytes() const;
  // In the unified format, and safe on a terminal.
  [[nodiscard]] std::string diff(const std::string& path) const;

 private:
  struct Original {
    std::string text;
    std::string ending;
    std::vector<std::string> inserted;  // before it
    bool is_commented_out = false;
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

}  // namespace nodeward::admin
