// Configuration files as people save and type them. Text is bytes, so a comment may be in any encoding.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// decode_text(), and then this syntax's blanks: any CR ends a line, no-break and wide spaces are spaces, and
// characters of no width are nothing.
Result<std::string> normalise_text(std::string_view bytes);
// A script keeps its bytes, because it may carry data. One in UTF-16 cannot, so its blanks are normalised.
Result<std::string> decode_script(std::string_view bytes);

// For the first UTF-8 character in `text` that stands in for an ASCII one: what it is, and what to type.
std::optional<std::string> find_lookalike(std::string_view text);
// For the first byte of `line` that is neither ASCII nor UTF-8: its value and its column.
std::optional<std::string> find_stray_byte(std::string_view line);
// `cause`, followed by one of those. A pasted quote or a full-width "=" is the likeliest reason for any
// mistake.
std::string with_lookalike(std::string cause, std::string_view line);

// For a value that no parser will check, such as a command. A look-alike that follows a letter of another
// script in its word, as in a Chinese file name, is taken as meant.
Result<> check_free_text(std::string_view value);
// The same for names. A stray byte is a mistake too, except in a path or a disk's label.
Result<> check_typing(std::string_view value);

}  // namespace nodeward::syntax
