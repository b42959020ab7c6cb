#include "agent/batch/lsf_commands/command_words.hpp"

#include "agent/base/text.hpp"

namespace nodeward::lsf_commands {
namespace {

bool joins_commands(std::string_view word) { return contains(words("&& || | |& ; &"), word); }

// ">", "2>>" or "<", which take the next word as their file.
bool is_redirection(std::string_view word) {
  if (!word.empty() && is_digit(word.front())) word.remove_prefix(1);
  return contains(words("< > >> >| <>"), word);
}

// "2>&1" or "2>/dev/null". Any other word with its file glued on may be text, such as the ">seq" of a FASTA
// file.
bool is_whole_redirection(std::string_view word) {
  if (!word.empty() && is_digit(word.front())) word.remove_prefix(1);
  return contains(words(">&1 >&2 >&- <&- >/dev/null </dev/null"), word);
}

// The size of the $LSB_NAME or ${LSB_NAME} that `text` starts with, or 0.
std::size_t variable_size(std::string_view text) {
  const bool has_braces = text.starts_with("${LSB_");
  if (!has_braces && !text.starts_with("$LSB_")) return 0;
  const auto end =
      static_cast<std::size_t>(std::find_if_not(text.begin() + 2, text.end(), is_name_char) - text.begin());
  return !has_braces ? end : text.substr(end).starts_with('}') ? end + 1 : 0;
}

std::string with_variables(std::string_view word) {
  std::string text;
  std::size_t at = 0;
  while (at < word.size()) {
    if (const std::size_t size = variable_size(word.substr(at)); size > 0) {
      text += formatted("{}\"{}\"", at > 0 ? shell_word(word.substr(0, at)) : "", word.substr(at, size));
      word.remove_prefix(std::exchange(at, 0) + size);
    } else {
      ++at;
    }
  }
  return word.empty() && !text.empty() ? text : text + shell_word(word);
}

}  // namespace

std::string exact_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) quoted.push_back(words.size() == 1 ? word : shell_word(word));
  return join(quoted, " ");
}

std::string job_command(const std::vector<std::string>& words) {
  if (words.size() == 1) return words.front();
  std::vector<std::string> pieces;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    // So the `;` that ends find's -exec is a word like any other, at the end or before an operator.
    const bool has_operand = at + 1 < words.size() && !joins_commands(words[at + 1]);
    const bool is_end_of_exec =
        word == ";" && has_operand && (words[at + 1].starts_with('-') || is_redirection(words[at + 1]));
    if (has_operand && (word == "&>" || word == ">&" || word == "&>>")) {
      // sh may be dash, which lacks these and |&.
      pieces.push_back(formatted("{} {} 2>&1", word == "&>>" ? ">>" : ">", with_variables(words[++at])));
    } else if (is_whole_redirection(word) || (has_operand && is_redirection(word))) {
      pieces.push_back(word);
    } else if (has_operand && at > 0 && joins_commands(word) && !is_end_of_exec) {
      pieces.push_back(word == "|&" ? "2>&1 |" : word);
    } else {
      pieces.push_back(with_variables(word));
    }
  }
  return join(pieces, " ");
}

}  // namespace nodeward::lsf_commands
