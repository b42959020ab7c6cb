#include "agent/lsf/syntax/encoding.hpp"

#include <algorithm>
#include <array>

#include "agent/base/text.hpp"
#include "agent/base/text_file.hpp"

namespace nodeward::syntax {
namespace {

using Replacement = std::pair<std::string_view, std::string_view>;

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

}  // namespace

Result<std::string> normalise_text(std::string_view bytes) {
  const std::string decoded = NW_TRY(decode_text(bytes));
  if (contains(decoded, '\0')) return fail("holds NUL bytes; save it as UTF-8 text");
  std::string_view rest = decoded;
  // A file that was edited on several systems may have every kind of line end, and a ^Z in the middle.
  // clang-format off
  static constexpr auto kReplacements = std::to_array<Replacement>({
      {"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\x1a", ""},
      {"\ufeff", ""}, {"\u200b", ""}, {"\u2060", ""},
      {"\u00a0", " "}, {"\u2002", " "}, {"\u2003", " "}, {"\u2009", " "}, {"\u202f", " "}, {"\u3000", " "}});
  // clang-format on
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    const auto* found = kReplacements.end();
    if (rest.front() == '\r' || rest.front() == '\x1a' || !is_ascii(rest.front())) {
      found =
          std::ranges::find_if(kReplacements, [&](const auto& each) { return rest.starts_with(each.first); });
    }
    const auto [from, to] =
        found != kReplacements.end() ? *found : Replacement{rest.substr(0, 1), rest.substr(0, 1)};
    text += to;
    rest.remove_prefix(from.size());
  }
  return text;
}

Result<std::string> decode_script(std::string_view bytes) {
  return is_utf16(bytes) ? normalise_text(bytes) : decode_text(bytes);
}

std::optional<std::string> find_lookalike(std::string_view text) {
  for (; !text.empty(); take_character(text)) {
    if (auto lookalike = describe_lookalike(text)) return lookalike;
  }
  return std::nullopt;
}

std::optional<std::string> find_stray_byte(std::string_view line) {
  for (std::size_t column = 1; !line.empty(); ++column) {
    const std::string_view character = take_character(line);
    if (character.size() == 1 && !is_ascii(character.front()))
      return formatted("the byte {} at column {} is neither ASCII nor UTF-8", printable(character), column);
  }
  return std::nullopt;
}

std::string with_lookalike(std::string cause, std::string_view line) {
  const auto lookalike = find_lookalike(line);
  const auto oddity = lookalike ? lookalike : find_stray_byte(line);
  if (oddity && cause.find(*oddity) == std::string::npos) cause += formatted(" ({})", *oddity);
  return cause;
}

Result<> check_free_text(std::string_view value) {
  for (std::string_view word : words(value)) {
    for (; !word.empty(); take_character(word)) {
      if (const auto lookalike = describe_lookalike(word)) return Error{*lookalike};
      if (!is_ascii(word.front())) break;
    }
  }
  return Ok{};
}

Result<> check_typing(std::string_view value) {
  for (const std::string_view word : words(value)) {
    const bool is_path_or_label = word.starts_with('/') || word.starts_with("id:");
    if (!is_path_or_label && find_stray_byte(word)) return fail("{} is not plain text", quote(word));
  }
  return check_free_text(value);
}

}  // namespace nodeward::syntax
