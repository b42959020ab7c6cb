#include "agent/lsf/resreq/sections.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/select.hpp"

namespace nodeward::resreq {
namespace {

constexpr auto kNames =
    std::to_array<std::string_view>({"select", "order", "rusage", "span", "same", "cu", "affinity"});
constexpr std::size_t kNone = std::string_view::npos;

// The first of `wanted` outside quotes.
std::size_t find_unquoted(std::string_view text, std::string_view wanted, std::size_t from = 0) {
  for (std::size_t at = from; at < text.size(); ++at) {
    if (contains(wanted, text[at])) return at;
    if (text[at] == '\'' || text[at] == '"') at = std::min(text.find(text[at], at + 1), text.size());
  }
  return kNone;
}

// Mistakes of the whole string are checked first, because later they would show as more puzzling errors.
Result<> check_whole(std::string_view text, const Scanner& whole) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '&' || static_cast<unsigned char>(c) >= 0x80) {
      if (const auto lookalike = describe_lookalike(text.substr(at))) return whole.error_at(at, *lookalike);
    } else if (c == '\'' || c == '"') {
      const std::size_t close = text.find(c, at + 1);
      if (close == kNone) return whole.error_at(at, "this quote is never closed");
      at = close;
    } else if (c == '{') {
      const std::size_t close = std::min(find_unquoted(text, "}", at), text.size() - 1);
      const bool alternative = trim(text.substr(close + 1)).starts_with("||");
      return whole.unsupported_at(at, alternative ? "alternative requirements ({...} || {...})"
                                                  : "compound requirements (N*{...} + M*{...})");
    }
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (depth > kDeepestNesting)
      return whole.error_at(at, formatted("nested more than {} levels deep", kDeepestNesting));
  }
  return Ok{};
}

// Where the first section's name begins; the text's size if there is no section.
Result<std::size_t> find_first_section(std::string_view text, const Scanner& whole) {
  const std::size_t bracket = find_unquoted(text, "[");
  if (bracket == kNone) return text.size();
  std::size_t start = bracket;
  while (start > 0 && is_blank(text[start - 1])) --start;
  const std::size_t end = start;
  while (start > 0 && is_name_char(text[start - 1])) --start;
  if (start != end) return start;
  if (end > 0 && text[end - 1] == '=')
    return whole.error_at(end - 1, "no `=` goes between a section's name and `[`");
  return whole.error_at(bracket, "`[` must follow a section's name, such as select");
}

}  // namespace

Result<std::vector<Section>> split_sections(std::string_view text) {
  if (text.size() > kLongestStringBytes)
    return fail("the requirement has {} bytes; the limit is 64 KiB", text.size());
  Scanner scanner{text, 0, text.size()};
  NW_TRY(check_whole(text, scanner));

  std::vector<Section> sections;
  const std::size_t first = NW_TRY(find_first_section(text, scanner));
  if (const std::size_t begin = scanner.position(); begin < first) {
    const std::string_view bare = trim(text.substr(begin, first - begin));
    const std::size_t joiner = first < text.size() && bare.ends_with("&&") ? 2 : 0;
    sections.push_back({SectionKind::select, begin, {text, begin, begin + bare.size() - joiner}, true});
    scanner.advance(first - begin);
  }
  while (!scanner.rest().empty()) {
    const std::size_t start = scanner.position();
    const auto kind = static_cast<SectionKind>(NW_TRY(scanner.keyword("a section", kNames)));
    const std::size_t open = scanner.position();
    NW_TRY(scanner.expect("["));
    const std::size_t close = find_unquoted(text, "[]", open + 1);
    if (close == kNone || text[close] == '[')
      return scanner.error_at(open, formatted("this `[` of {} has no `]`", to_string(kind)));
    sections.push_back({kind, start, {text, open + 1, close}});
    scanner = {text, close + 1, text.size()};
    // Some sites join sections with &&.
    if (scanner.accept("&&") && scanner.rest().empty()) return scanner.expected("a section");
  }
  return sections;
}

std::string_view to_string(SectionKind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

}  // namespace nodeward::resreq
