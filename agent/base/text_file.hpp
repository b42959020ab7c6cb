// A text file as an editor on another system saved it.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward {

inline bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

// Turns UTF-16 with a byte order mark into UTF-8, drops the mark, and makes the lines end in LF. The first
// line tells how lines end, so a CR elsewhere stays: a script may carry data. All other bytes stay as they
// are.
Result<std::string> decode_text(std::string_view bytes);

}  // namespace nodeward
