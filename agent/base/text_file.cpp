#include "agent/base/text_file.hpp"

#include <utf8.h>

#include <cstring>
#include <vector>

#include "agent/base/text.hpp"

namespace nodeward {
namespace {

Result<std::string> utf16_to_utf8(std::string_view bytes) {
  std::vector<std::uint16_t> units(bytes.size() / 2);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (constexpr std::uint16_t kMark = 0xfeff; units.front() != kMark) {
    for (std::uint16_t& unit : units) unit = __builtin_bswap16(unit);
  }
  std::string text;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return fail("begins as UTF-16, but is not; save it as UTF-8 text");
  }
  return text;
}

}  // namespace

Result<std::string> decode_text(std::string_view bytes) {
  std::string text = is_utf16(bytes) ? NW_TRY(utf16_to_utf8(bytes)) : std::string{bytes};
  if (constexpr std::string_view kMark = "\ufeff"; text.starts_with(kMark)) text.erase(0, kMark.size());

  const std::string_view first_end =
      std::string_view{text}.substr(std::min(text.find_first_of("\r\n"), text.size()));
  // "\r\r\n" is a file that was converted twice.
  const std::string_view ending = first_end.starts_with("\r\r\n") ? "\r\r\n"
                                  : first_end.starts_with("\r\n") ? "\r\n"
                                  : !contains(text, '\n')         ? "\r"
                                                                  : "\n";
  if (text.ends_with("\n\x1a") || (ending != "\n" && text.ends_with('\x1a')))
    text.pop_back();  // DOS's end of file
  return replace_all(text, ending, "\n");
}

}  // namespace nodeward
