// Command lines, read with getopt_long. One table gives both the parser and the help text.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward {

struct Option {
  const char* name;
  char letter;  // 0: none
  std::string_view
      value_name;  // empty: takes no value; in brackets: a long option whose value may be left out
  std::string_view help;
};

// Every command also takes --help and --version.
struct Command {
  std::string_view name;
  std::string_view introduction;
  std::span<const Option> options;
  std::string_view closing;
  bool options_end_at_first_operand = false;
};

struct Arguments {
  std::vector<std::pair<std::string_view, std::string>> options;  // by long name, in the order given
  std::vector<std::string> operands;
  std::optional<std::size_t> words_after_dashes;  // after the first --

  [[nodiscard]] bool has(std::string_view name) const { return last(name).has_value(); }
  [[nodiscard]] std::optional<std::string> last(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
  [[nodiscard]] Result<std::optional<int>> integer(std::string_view name, int minimum, int maximum) const;
};

// `argv` starts with the program's name.
Result<Arguments> read_arguments(const Command& command, std::span<const std::string> argv);

std::string_view version();

// The text that answers --help or --version, if either was given.
std::optional<std::string> help_or_version(const Command& command, const Arguments& arguments);

}  // namespace nodeward
