#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/protocol/frame.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::lsf_commands {
namespace {

// One character, or a quoted text. Programs that write scripts often put a backslash before each quote.
Result<std::string> take_piece(std::string_view& line) {
  const std::string_view quote = line.substr(0, line.starts_with("\\\"") ? 2 : 1);
  line.remove_prefix(quote.size());
  if (!quote.ends_with('"') && quote != "'") return std::string{quote};
  std::string text;
  for (; !line.starts_with(quote); line.remove_prefix(1)) {
    if (line.empty()) return fail("a quote is not closed");
    if (quote == "\"" && line.starts_with("\\\"")) line.remove_prefix(1);
    text += line.front();
  }
  line.remove_prefix(quote.size());
  return text;
}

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
      word += NW_TRY(take_piece(line));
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
  const bool has_option = options.starts_with('-') || options.starts_with("\"-") || options.starts_with("'-");
  if (!has_option && !describe_lookalike(options)) return std::nullopt;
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

// The word that would end a here-document which `line` begins. In arithmetic and in quotes, << begins none.
std::string_view here_document_end(std::string_view line) {
  if (trim(line).starts_with('#')) return {};
  char quote = 0;
  int sums = 0;
  for (; !line.empty(); line.remove_prefix(1)) {
    if (line.starts_with("$(") && quote == '"') quote = 0;
    if (line.front() == quote || (quote == 0 && (line.front() == '"' || line.front() == '\'')))
      quote = quote == 0 ? line.front() : '\0';
    if (quote != 0) continue;
    if (line.starts_with(" #")) break;
    sums = std::max(0, sums + (line.starts_with("((") ? 1 : line.starts_with("))") ? -1 : 0));
    if (line.starts_with("<<<")) line.remove_prefix(2);
    if (sums > 0 || !line.starts_with("<<")) continue;
    line.remove_prefix(std::min(line.find_first_not_of("- \t'\"\\", 2), line.size()));
    return line.substr(0, line.find_first_of(" \t'\";&|<>)"));
  }
  return {};
}

Result<Arguments> read_directive(std::string_view directive) {
  Arguments read = NW_TRY(read_flags(kBsub, NW_TRY(directive_words(directive))));
  if (read.operands.empty()) return read;
  return fail("unexpected {}; a value with blanks needs quotes", quote(read.operands.front()));
}

// Moves `at` past the lines that a backslash joins to this one. The next line is left alone if it is a
// command or a comment, and this one is whole without it.
Result<Arguments> read_continued(std::string text, const std::vector<std::string_view>& lines,
                                 std::size_t& at) {
  constexpr std::size_t kLongestDirective = 65536;
  while (text.ends_with('\\') && text.size() < kLongestDirective) {
    text.back() = ' ';
    std::string_view next = at + 1 < lines.size() ? trim(lines[at + 1]) : "";
    if (next.starts_with('#')) next = trim(next.substr(1));
    if (next.starts_with("BSUB")) next = trim(next.substr(4));
    if (next.empty() || (!next.starts_with('-') && read_directive(text))) break;
    text += next;
    ++at;
  }
  return read_directive(text);
}

// As on volclava. For the other options that take one value, the last counts there too.
void keep_first_limits(Arguments& arguments) {
  std::map<std::string_view, std::string> first;
  std::erase_if(arguments.options, [&](const auto& option) {
    if (!contains(words("n W M c C b"), option.first)) return false;
    const auto [kept, is_new] = first.insert(option);
    if (kept->second != option.second)
      complain("bsub", formatted("warning: -{} is given twice, and the first counts: {}", option.first,
                                 printable(kept->second)));
    return !is_new;
  });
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
  const std::vector<std::string_view> lines = split(script, '\n');
  std::map<std::string_view, std::size_t> last_places;
  if (script.find("<<") != std::string_view::npos) {
    for (std::size_t at = 0; at < lines.size(); ++at) last_places[trim(lines[at])] = at;
  }
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::string_view line = lines[at];
    const int number = static_cast<int>(at) + 1;
    const auto directive = directive_of(line);
    if (!directive) {
      warn_if_doubtful(line, number);
      // A here-document may be another job's script. With no line to end it, this was none.
      if (const std::string_view end = here_document_end(line); !end.empty() && last_places[end] > at) {
        while (trim(lines[++at]) != end) continue;
      }
      continue;
    }
    Result<Arguments> read = read_continued(std::string{*directive}, lines, at);
    if (!read)
      return fail("Line {} of the script: {}", number, syntax::with_lookalike(read.error().message, line));
    for (auto& option : read->options) {
      if (!given.has(option.first)) merged.options.push_back(std::move(option));
    }
  }
  std::ranges::move(given.options, std::back_inserter(merged.options));
  keep_first_limits(merged);
  return merged;
}

}  // namespace nodeward::lsf_commands
