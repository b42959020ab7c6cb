#include "agent/lsf/resreq/scanner.hpp"

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line{text};
  std::ranges::replace_if(line, is_blank, ' ');
  return printable(line);
}

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (; !text.empty(); take_character(text)) ++columns;
  return columns;
}

}  // namespace

std::size_t Scanner::position() {
  while (at_ < end_ && is_blank(whole_[at_])) ++at_;
  return at_;
}

bool Scanner::accept(std::string_view symbol) {
  if (!rest().starts_with(symbol)) return false;
  advance(symbol.size());
  return true;
}

Result<> Scanner::expect(std::string_view symbol) {
  if (accept(symbol)) return Ok{};
  return expected(quote(symbol));
}

Result<> Scanner::expect_end(std::string_view alternatives) {
  if (rest().empty()) return Ok{};
  return expected(formatted("{}{}the end of the section", alternatives, alternatives.empty() ? "" : " or "));
}

std::string_view Scanner::word() {
  const std::string_view ahead = rest();
  const std::string_view found{ahead.begin(), std::ranges::find_if_not(ahead, is_name_char)};
  advance(found.size());
  return found;
}

Result<std::string> Scanner::resource_name() {
  if (rest().empty() || is_digit(rest().front()) || !is_name_char(rest().front()))
    return expected("a resource name");
  return std::string{formal_name(word())};
}

Result<std::size_t> Scanner::keyword(std::string_view what, std::span<const std::string_view> known) {
  const std::size_t start = position();
  const std::string_view found = word();
  if (found.empty()) return expected(formatted("{} ({})", what, join(known, ", ")));
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (equal_ignoring_case(found, known[i])) return i;
  }
  return error_at(start, formatted("{} is not {}{}", quote(found), what, suggest(found, known)));
}

Result<int> Scanner::positive_integer(std::string_view what, int maximum) {
  Scanner ahead = *this;
  const auto value = parse_integer<int>(ahead.word());
  if (!value || *value < 1 || *value > maximum) return expected(formatted("{} from 1 to {}", what, maximum));
  *this = ahead;
  return *value;
}

Error Scanner::expected(std::string_view what) {
  std::string_view ahead = whole_.substr(position());
  std::string_view found = Scanner{*this}.word();
  if (found.empty() && !ahead.empty()) found = take_character(ahead);
  // It may be invisible, or punctuation in an encoding that the terminal does not show.
  const bool is_foreign = !found.empty() && static_cast<unsigned char>(found.front()) >= 0x80;
  return error_at(
      at_,
      formatted("expected {}, found {}{}", what, found.empty() ? "the end" : quote(found),
                is_foreign ? ", which is not ASCII; type the string again with the input method off" : ""));
}

Error Scanner::error_at(std::size_t position, std::string_view cause) const {
  constexpr std::size_t kShownBefore = 110;
  constexpr std::size_t kShownAfter = 70;
  const std::size_t first = position > kShownBefore ? position - kShownBefore : 0;
  const std::string before = (first > 0 ? "..." : "") + on_one_line(whole_.substr(first, position - first));
  const std::string_view after = whole_.substr(position);
  return fail("{}\n  {}{}{}\n  {:>{}}", cause, before, on_one_line(after.substr(0, kShownAfter)),
              after.size() > kShownAfter ? "..." : "", '^', columns_of(before) + 1);
}

Error Scanner::unsupported_at(std::size_t position, std::string_view what) const {
  return {error_at(position, formatted("{} are not supported", what)).message, kUnsupported};
}

std::string_view formal_name(std::string_view name) {
  if (name == "swap") return "swp";
  if (name == "idle") return "it";
  if (name == "login" || name == "logins") return "ls";
  return name == "cpu" ? "r1m" : name;
}

}  // namespace nodeward::resreq
