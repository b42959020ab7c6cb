// Text and number helpers. None of them depends on the locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nodeward {

constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_name_char(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

// True for one or more digits and nothing else.
bool is_digits(std::string_view text);
// True for `prefix` followed by digits: is_numbered("loop7", "loop").
bool is_numbered(std::string_view text, std::string_view prefix);

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

std::string replace_all(std::string_view text, std::string_view old_piece, std::string_view new_piece);
// Shell-style match of the whole text.
bool matches_glob(const std::string& pattern, const std::string& text);

// Removes from `text`, and returns, what precedes the next `separator`; the separator goes too.
std::string_view take_until(std::string_view& text, char separator);
// Removes from `text`, and returns, its next blank-separated word. Empty at the end.
std::string_view take_word(std::string_view& text);

// Keeps empty pieces, except a last one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> words(std::string_view text);

template <typename Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string text;
  std::string_view between;
  for (const auto& piece : pieces) text.append(std::exchange(between, separator)).append(piece);
  return text;
}

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

// The whole text as a decimal integer that fits T.
template <std::integral T>
std::optional<T> parse_integer(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The whole text as a finite decimal number.
std::optional<double> parse_number(std::string_view text);

// "1 core", "2 cores".
std::string counted(std::size_t count, std::string_view noun);

// Removes and returns one UTF-8 character. A byte that begins none is returned alone.
std::string_view take_character(std::string_view& text);

// Text that is safe on a terminal or in a log: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);
// Somebody's text for a message: printable, in quotes, and cut if it is long.
std::string quote(std::string_view text);

// One word for sh, whatever bytes it holds. A plain word is left as it is.
std::string shell_word(std::string_view text);
// The one of `known` for which `word` looks like a slip.
std::optional<std::string_view> likely_meant(std::string_view word, std::span<const std::string_view> known);
// "; did you mean `hosts`?" if `word` looks like a slip for one of `known`, else "; expected a, b or c".
std::string suggest(std::string_view word, std::span<const std::string_view> known);

// If `text` starts with something that word processors, web pages or input methods put in place of
// ASCII (typographic quotes, HTML entities, full-width punctuation), says what it is and what to type.
std::optional<std::string> describe_lookalike(std::string_view text);

}  // namespace nodeward
