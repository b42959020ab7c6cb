// Text files as editors on any system save them.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// Drops byte order marks, turns UTF-16 into UTF-8, CRLF and CR into LF, and no-break and full-width spaces
// into plain ones. Other bytes pass unchanged, so comments may be in any encoding.
Result<std::string> normalise_text(std::string_view bytes);

}  // namespace nodeward::syntax
