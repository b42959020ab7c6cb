#include "agent/base/text.hpp"

#include <fnmatch.h>

#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "agent/base/format.hpp"

namespace nodeward {
namespace {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

unsigned byte_at(std::string_view text, std::size_t index) { return static_cast<unsigned char>(text[index]); }

bool is_printable_character(std::string_view character) {
  const unsigned first = byte_at(character, 0);
  if (character.size() == 1) return first >= 0x20 && first < 0x7f;
  // These change the direction of the text after them, or end its line, so a name could pass for another.
  const unsigned code =
      character.size() == 3
          ? (first & 0xfU) << 12U | (byte_at(character, 1) & 0x3fU) << 6U | (byte_at(character, 2) & 0x3fU)
          : 0;
  if (code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
      (code >= 0x2066 && code <= 0x2069) || character == "\u061c")
    return false;
  return first != 0xc2 || byte_at(character, 1) >= 0xa0;  // U+0080 to U+009F are controls too
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= b.size(); ++i) {
      const std::size_t replaced = diagonal + (to_lower(c) == to_lower(b[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

bool is_numbered(std::string_view text, std::string_view prefix) {
  return text.starts_with(prefix) && is_digits(text.substr(prefix.size()));
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result{text};
  std::ranges::transform(result, result.begin(), to_lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

std::string replace_all(std::string_view text, std::string_view old_piece, std::string_view new_piece) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old_piece)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(new_piece);
    text.remove_prefix(at + old_piece.size());
  }
  return result.append(text);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) { return is_name_char(c) || contains(std::string_view{"-./:=,+@%"}, c); };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string{text};
  if (text.find_first_of("$`\"\\!") == std::string_view::npos) return formatted("\"{}\"", text);
  return formatted("'{}'", replace_all(text, "'", "'\\''"));
}

bool matches_glob(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), piece.size() + 1));
  return piece;
}

std::string_view take_word(std::string_view& text) {
  const auto* const begin = std::ranges::find_if_not(text, is_blank);
  const auto* const end = std::find_if(begin, text.end(), is_blank);
  text = {end, text.end()};
  return {begin, end};
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) pieces.push_back(take_until(text, separator));
  return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) found.push_back(word);
  return found;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view take_character(std::string_view& text) {
  const unsigned first = byte_at(text, 0);
  std::size_t length = 1;
  if (first >= 0xc2 && first <= 0xf4) length = 2U + (first >= 0xe0 ? 1 : 0) + (first >= 0xf0 ? 1 : 0);
  for (std::size_t i = 1; i < length; ++i) {
    if (i >= text.size() || (byte_at(text, i) & 0xc0U) != 0x80) length = 1;
  }
  const std::string_view character = text.substr(0, length);
  text.remove_prefix(length);
  return character;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (is_printable_character(character)) {
      safe += character;
      continue;
    }
    for (std::size_t i = 0; i < character.size(); ++i) safe += formatted("\\x{:02x}", byte_at(character, i));
  }
  return safe;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  return formatted("`{}{}`", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::optional<std::string_view> likely_meant(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t kLongestCompared = 64;
  std::optional<std::string_view> nearest;
  std::size_t minimum = std::min<std::size_t>(word.size() / 2, 2) + 1;
  for (const std::string_view candidate : known) {
    const std::size_t distance = edit_distance(word.substr(0, kLongestCompared), candidate);
    if (distance < minimum) std::tie(nearest, minimum) = std::pair{candidate, distance};
  }
  return nearest;
}

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  if (const auto meant = likely_meant(word, known)) return formatted("; did you mean `{}`?", *meant);
  if (known.size() < 2) return formatted("; expected {}", join(known, ""));
  return formatted("; expected {} or {}", join(known.first(known.size() - 1), ", "), known.back());
}

std::optional<std::string> describe_lookalike(std::string_view text) {
  struct Lookalike {
    std::string_view text, kind, ascii;
  };
  constexpr std::string_view kQuote = "a typographic quote";
  constexpr std::string_view kEntity = "an HTML entity";
  static constexpr auto kLookalikes = std::to_array<Lookalike>({
      {"\u201c", kQuote, "\""},
      {"\u201d", kQuote, "\""},
      {"\u201e", kQuote, "\""},
      {"\u2018", kQuote, "'"},
      {"\u2019", kQuote, "'"},
      {"\u2013", "a typographic dash", "-"},
      {"\u2014", "a typographic dash", "-"},
      {"\u2212", "a typographic minus", "-"},
      {"\u00a0", "a no-break space", " "},
      {"\u3000", "a full-width space", " "},
      {"\u3010", "a full-width bracket", "["},
      {"\u3011", "a full-width bracket", "]"},
      {"&gt;", kEntity, ">"},
      {"&lt;", kEntity, "<"},
      {"&amp;", kEntity, "&"},
      {"&quot;", kEntity, "\""},
      {"&apos;", kEntity, "'"},
      {"&nbsp;", kEntity, " "},
  });
  const auto describe = [](const Lookalike& found) {
    return formatted("`{}` is {}; type `{}` instead", found.text, found.kind, found.ascii);
  };
  for (const Lookalike& lookalike : kLookalikes) {
    if (text.starts_with(lookalike.text)) return describe(lookalike);
  }
  if (const std::size_t end = text.substr(0, 10).find(';');
      text.starts_with("&#") && end != std::string::npos) {
    return formatted("{} is {}; type the character itself", quote(text.substr(0, end + 1)), kEntity);
  }
  // U+FF01 to U+FF5E repeat ASCII's 0x21 to 0x7e.
  if (text.size() >= 3 && (byte_at(text, 2) & 0xc0U) == 0x80 &&
      (text.starts_with("\xef\xbc") || text.starts_with("\xef\xbd"))) {
    const unsigned code = ((byte_at(text, 1) & 1U) << 6U) + (byte_at(text, 2) & 0x3fU) + 0x20;
    const auto ascii = static_cast<char>(code);
    if (code > 0x20 && code < 0x7f)
      return describe({text.substr(0, 3), "a full-width character", {&ascii, 1}});
  }
  return std::nullopt;
}

}  // namespace nodeward
