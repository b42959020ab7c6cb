// Columns of text, each as wide as its widest cell. Cells are made printable.
#pragma once

#include <string>
#include <vector>

namespace nodeward {

class TextTable {
 public:
  // One letter a column: 'l' aligns it left, 'r' right.
  explicit TextTable(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> cells);
  [[nodiscard]] std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace nodeward
