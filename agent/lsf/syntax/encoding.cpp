#include "agent/lsf/syntax/encoding.hpp"

#include <algorithm>
#include <array>

#include "agent/base/text.hpp"

namespace nodeward::syntax {
namespace {

using Replacement = std::pair<std::string_view, std::string_view>;

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

void append_utf8(std::string& text, unsigned code) {
  constexpr std::array kLeads{0U, 0xc0U, 0xe0U, 0xf0U};
  unsigned more = (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(kLeads.at(more) | code >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3fU));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) {
    if (at + 1 >= bytes.size()) return 0U;
    const unsigned high = static_cast<unsigned char>(bytes[big_endian ? at : at + 1]);
    return high << 8U | static_cast<unsigned char>(bytes[big_endian ? at + 1 : at]);
  };
  std::string text;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    unsigned code = unit_at(i);
    if ((code & 0xfc00U) == 0xd800 && (unit_at(i + 2) & 0xfc00U) == 0xdc00) {
      i += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit_at(i) & 0x3ffU));
    }
    append_utf8(text, code);
  }
  return text;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (character.size() == 1 && !is_ascii(character.front())) return false;
  }
  return true;
}

// A text that is not UTF-8 is taken for GBK. Its punctuation is translated, and U+FFFD stands for the rest.
std::string legible(std::string_view text) {
  if (is_utf8(text)) return std::string{text};
  static constexpr auto kPunctuation = std::to_array<Replacement>({{"\xa1\xa1", "\u3000"},
                                                                   {"\xa1\xab", "\uff5e"},
                                                                   {"\xa1\xae", "\u2018"},
                                                                   {"\xa1\xaf", "\u2019"},
                                                                   {"\xa1\xb0", "\u201c"},
                                                                   {"\xa1\xb1", "\u201d"},
                                                                   {"\xa1\xbe", "\u3010"},
                                                                   {"\xa1\xbf", "\u3011"}});
  std::string result;
  while (!text.empty()) {
    const bool is_pair =
        !is_ascii(text.front()) && text.size() > 1 && static_cast<unsigned char>(text[1]) >= 0x40;
    const std::string_view character = text.substr(0, is_pair ? 2 : 1);
    text.remove_prefix(character.size());
    const unsigned last = static_cast<unsigned char>(character.back());
    const auto* const known = std::ranges::find(kPunctuation, character, &Replacement::first);
    if (is_ascii(character.front())) {
      result += character;
    } else if (is_pair && character.front() == '\xa3' && last > 0xa0) {
      append_utf8(result, 0xff00 + last - 0xa0);  // this row repeats ASCII, as Unicode's does
    } else {
      result += known != kPunctuation.end() ? known->second : "\ufffd";
    }
  }
  return result;
}

}  // namespace

Result<std::string> normalise_text(std::string_view bytes) {
  std::string decoded;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    decoded = from_utf16(bytes, bytes.front() == '\xfe');
    bytes = decoded;
  }
  if (bytes.find('\0') != std::string_view::npos) return fail("holds NUL bytes; save it as UTF-8 text");

  // "\r\r\n" is a file that was converted twice. A ^Z stays behind where lines were added after it.
  // clang-format off
  static constexpr auto kReplacements = std::to_array<Replacement>({
      {"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\x1a", ""},
      {"\ufeff", ""}, {"\u200b", ""}, {"\u2060", ""},
      {"\u00a0", " "}, {"\u2002", " "}, {"\u2003", " "}, {"\u2009", " "}, {"\u202f", " "}, {"\u3000", " "}});
  // clang-format on
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto* found = kReplacements.end();
    if (bytes.front() == '\r' || bytes.front() == '\x1a' || !is_ascii(bytes.front())) {
      found = std::ranges::find_if(kReplacements,
                                   [&](const auto& each) { return bytes.starts_with(each.first); });
    }
    const auto [from, to] =
        found != kReplacements.end() ? *found : Replacement{bytes.substr(0, 1), bytes.substr(0, 1)};
    text += to;
    bytes.remove_prefix(from.size());
  }
  return text;
}

bool ends_in_backslash(std::string_view line) {
  return line.ends_with('\\') && legible(line).ends_with('\\');
}

std::optional<std::string> find_lookalike(std::string_view text) {
  const std::string characters = legible(text);
  for (std::string_view rest = characters; !rest.empty(); take_character(rest)) {
    if (auto lookalike = describe_lookalike(rest)) return lookalike;
  }
  return std::nullopt;
}

std::string with_lookalike(std::string cause, std::string_view text) {
  const auto lookalike = find_lookalike(text);
  if (lookalike && cause.find(*lookalike) == std::string::npos) cause += formatted(" ({})", *lookalike);
  return cause;
}

Result<> check_typing(std::string_view value) {
  const std::string characters = legible(value);
  for (std::string_view rest : words(characters)) {
    for (; !rest.empty(); take_character(rest)) {
      if (const auto lookalike = describe_lookalike(rest)) return Error{*lookalike};
      if (!is_ascii(rest.front())) break;
    }
  }
  return Ok{};
}

}  // namespace nodeward::syntax
