#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/protocol/frame.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::lsf_commands {
namespace {

// As the shell would, but with no expansion.
Result<std::vector<std::string>> directive_words(std::string_view line) {
  std::vector<std::string> found;
  for (line = trim(line); !line.empty() && !line.starts_with('#'); line = trim(line)) {
    std::string& word = found.emplace_back();
    while (!line.empty() && !is_blank(line.front())) {
      // A wide space inside a word may be meant, as in a Chinese file name. Before an option it is a mistake.
      const bool joins_words = line.starts_with("\u3000-") || line.starts_with("\u00a0-");
      if (const auto lookalike = word.empty() || joins_words ? describe_lookalike(line) : std::nullopt)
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

// Returns what follows "#BSUB" or "# BSUB". If a full-width # or blank comes before the word, it returns the
// whole line, which is then refused.
std::optional<std::string_view> directive_of(std::string_view line) {
  constexpr std::string_view kKey = "BSUB";
  const std::size_t at = line.find(kKey);
  if (at == std::string_view::npos) return std::nullopt;
  std::string_view lead = trim(line.substr(0, at));
  const std::string_view options = trim(line.substr(at + kKey.size()));
  if (!options.starts_with('-') && !describe_lookalike(options)) return std::nullopt;
  if (lead == "#") return options;
  if (lead.starts_with('#')) lead = trim(lead.substr(1));
  const bool is_mistyped = describe_lookalike(lead) && std::ranges::none_of(lead, is_name_char);
  return is_mistyped ? std::optional{line.substr(static_cast<std::size_t>(lead.data() - line.data()))}
                     : std::nullopt;
}

// Without knowing the encoding, a full-width # or blank cannot be told from a word of a comment.
void warn_if_doubtful(std::string_view line, int number) {
  const std::size_t at = line.find("BSUB");
  if (at == std::string_view::npos || !contains(line.substr(at), '-')) return;
  const std::string_view before_option = line.substr(0, line.find('-', at));
  const auto stray_byte = syntax::find_stray_byte(before_option);
  if (stray_byte && std::ranges::count_if(before_option, is_name_char) == 4)
    complain("bsub", formatted("Line {} of the script is not read as options: {}", number, *stray_byte));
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

bool is_on_path(const std::string& name, const Environment& environment) {
  const std::string path = environment.get("PATH");
  return std::ranges::any_of(split(path, ':'), [&](std::string_view directory) {
    return ::access(formatted("{}/{}", directory, name).c_str(), X_OK) == 0;
  });
}

}  // namespace

Result<std::optional<ScriptFile>> script_named_by(const std::vector<std::string>& operands,
                                                  std::optional<bool> parses_scripts,
                                                  const Environment& environment) {
  const std::optional<ScriptFile> none;
  struct stat status {};
  if (operands.empty() || parses_scripts == false) return none;
  const std::string& path = operands.front();
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return none;
  if (!contains(path, '/') && is_on_path(path, environment)) return none;
  if (operands.size() == 1 && (::access(path.c_str(), X_OK) != 0 || !contains(path, '/'))) {
    const std::string bytes = NW_TRY(read_file(path, protocol::kLargestRequestBytes));
    return std::optional{ScriptFile{NW_TRY(syntax::decode_script(bytes).within(printable(path))), true}};
  }
  constexpr std::size_t kLargestHeaderedScript = std::size_t{256} * 1024;
  const std::string text =
      std::cmp_greater(status.st_size, kLargestHeaderedScript) ? "" : read_file(path).value_or("");
  if (contains(text, '\0') || text.find("\n#BSUB") == std::string::npos) return none;
  if (parses_scripts)
    return std::optional{ScriptFile{NW_TRY(syntax::decode_script(text).within(printable(path))), false}};
  complain(
      "bsub",
      formatted(
          "warning: the #BSUB lines of {0} are not read. Write `bsub < {0}`, or set LSB_BSUB_PARSE_SCRIPT=Y",
          printable(path)));
  return none;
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
    if (!directive) {
      warn_if_doubtful(line, number);
      continue;
    }
    Result<Arguments> read = read_directive(*directive);
    if (!read)
      return fail("Line {} of the script: {}", number, syntax::with_lookalike(read.error().message, line));
    for (auto& option : read->options) {
      if (!given.has(option.first)) merged.options.push_back(std::move(option));
    }
  }
  std::ranges::move(given.options, std::back_inserter(merged.options));
  return merged;
}

}  // namespace nodeward::lsf_commands
