// Text files as editors on any system save them, and as input methods type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// Drops byte order marks, DOS's end-of-file mark and characters of no width. Turns UTF-16 into UTF-8, CRLF
// and CR into LF, and no-break and wide spaces into plain ones. Other bytes pass unchanged, so comments may
// be in any encoding.
Result<std::string> normalise_text(std::string_view bytes);

// False where the last byte is only the second half of a GBK or Big5 character.
bool ends_in_backslash(std::string_view line);

// For the first thing in `text`, be it UTF-8 or GBK, that stands in for ASCII: what it is and what to type.
std::optional<std::string> find_lookalike(std::string_view text);
// `cause`, followed by that. A pasted quote or a full-width "=" is the likeliest reason for any fault.
std::string with_lookalike(std::string cause, std::string_view text);
// For a value that any text would do for, so that no parser will notice a look-alike. One that follows a
// letter of another script in its word, as in a Chinese file name, is taken as meant.
Result<> check_typing(std::string_view value);

}  // namespace nodeward::syntax
