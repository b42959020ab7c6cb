#include "agent/syntax/encoding.hpp"

#include <algorithm>
#include <array>

namespace nodeward::syntax {
namespace {

// Surrogate pairs come out as two three-byte characters, which no keyword can hold anyway.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::string text;
  const auto put = [&](unsigned byte) { text += static_cast<char>(byte); };
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const unsigned high = static_cast<unsigned char>(bytes[big_endian ? i : i + 1]);
    const unsigned code = high << 8U | static_cast<unsigned char>(bytes[big_endian ? i + 1 : i]);
    if (code < 0x80) {
      put(code);
      continue;
    }
    if (code >= 0x800) put(0xe0U | code >> 12U);
    put((code >= 0x800 ? 0x80U : 0xc0U) | (code >> 6U & 0x3fU));
    put(0x80U | (code & 0x3fU));
  }
  return text;
}

}  // namespace

Result<std::string> normalise_text(std::string_view bytes) {
  std::string decoded;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    decoded = from_utf16(bytes, bytes.front() == '\xfe');
    bytes = decoded;
  }
  if (bytes.find('\0') != std::string_view::npos) return fail("holds NUL bytes; save it as UTF-8 text");
  if (bytes.ends_with('\x1a')) bytes.remove_suffix(1);  // DOS's end-of-file mark

  using Replacement = std::pair<std::string_view, std::string_view>;
  static constexpr auto kReplacements = std::to_array<Replacement>(
      {{"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}, {"\u200b", ""}, {"\u00a0", " "}, {"\u3000", " "}});
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto* found = kReplacements.end();
    if (bytes.front() == '\r' || static_cast<unsigned char>(bytes.front()) >= 0x80) {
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

}  // namespace nodeward::syntax
