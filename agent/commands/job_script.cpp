#include "agent/base/text.hpp"
#include "agent/commands/job_options.hpp"

namespace nodeward::commands {
namespace {

// As the shell would, but with no expansion.
Result<std::vector<std::string>> directive_words(std::string_view line) {
  std::vector<std::string> found;
  for (line = trim(line); !line.empty() && !line.starts_with('#'); line = trim(line)) {
    std::string& word = found.emplace_back();
    while (!line.empty() && !is_blank(line.front())) {
      if (const auto lookalike = word.empty() ? describe_lookalike(line) : std::nullopt)
        return fail("{}", *lookalike);
      const char first = line.front();
      line.remove_prefix(1);
      const bool is_quote = first == '"' || first == '\'';
      if (is_quote && !contains(line, first)) return fail("a quote is not closed");
      word += is_quote ? take_until(line, first) : std::string_view{&first, 1};
    }
  }
  return found;
}

// What follows "#BSUB" or "# BSUB".
std::optional<std::string_view> directive_of(std::string_view line) {
  constexpr std::string_view kKey = "BSUB";
  line = trim(line);
  if (!line.starts_with('#') || !trim(line.substr(1)).starts_with(kKey)) return std::nullopt;
  line = trim(trim(line.substr(1)).substr(kKey.size()));
  return line.starts_with('-') || describe_lookalike(line) ? std::optional{line} : std::nullopt;
}

// The word that ends the here-document which `line` begins, if it does.
std::string_view here_document_end(std::string_view line) {
  const std::size_t at = line.find("<<");
  if (at == std::string_view::npos || trim(line).starts_with('#')) return {};
  line.remove_prefix(std::min(line.find_first_not_of("- \t'\"\\", at + 2), line.size()));
  const std::string_view word{line.begin(), std::ranges::find_if_not(line, is_name_char)};
  return word.empty() || is_digit(word.front()) ? std::string_view{} : word;
}

Result<Arguments> read_directive(std::string_view directive) {
  Arguments read = NW_TRY(read_flags(kBsub, NW_TRY(directive_words(directive))));
  if (read.operands.empty()) return read;
  return fail("unexpected {}; a value with blanks needs quotes", quote(read.operands.front()));
}

}  // namespace

std::string clean_script(std::string script) {
  if (script.starts_with("\xef\xbb\xbf")) script.erase(0, 3);
  const std::size_t end = script.find('\n');
  const bool has_crlf = end != std::string::npos && end > 0 && script[end - 1] == '\r';
  return has_crlf ? replace_all(script, "\r\n", "\n") : script;
}

Result<Arguments> with_directives(std::string_view script, Arguments given) {
  Arguments merged;
  int number = 0;
  std::string_view document_end;  // a here-document may be another job's script
  for (const std::string_view line : split(script, '\n')) {
    ++number;
    const auto directive = document_end.empty() ? directive_of(line) : std::nullopt;
    document_end = document_end.empty()         ? here_document_end(line)
                   : trim(line) == document_end ? ""
                                                : document_end;
    if (!directive) continue;
    for (auto& option :
         NW_TRY(read_directive(*directive).within(formatted("Line {} of the script", number))).options) {
      if (!given.has(option.first)) merged.options.push_back(std::move(option));
    }
  }
  std::ranges::move(given.options, std::back_inserter(merged.options));
  return merged;
}

std::string shell_command(const std::vector<std::string>& operands) {
  std::vector<std::string> quoted;
  for (const std::string& word : operands) quoted.push_back(operands.size() == 1 ? word : shell_word(word));
  return join(quoted, " ");
}

// shell_word() has put any word with a `$` in single quotes.
std::string with_index_expanded(std::string_view command) {
  std::string expanded;
  while (!command.empty()) {
    std::size_t size = 0;
    for (const std::string_view form : {"${LSB_JOBINDEX}", "$LSB_JOBINDEX"}) {
      const bool goes_on =
          form.back() != '}' && command.size() > form.size() && is_name_char(command[form.size()]);
      if (command.starts_with(form) && !goes_on) size = form.size();
    }
    expanded += size > 0 ? "'\"$LSB_JOBINDEX\"'" : command.substr(0, 1);
    command.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return expanded;
}

}  // namespace nodeward::commands
