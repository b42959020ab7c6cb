#define FMT_HEADER_ONLY
// Keeps std::locale, and with it half a megabyte of libstdc++, out of the static ELIM.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // NOLINT(modernize-macro-to-enum): fmt tests for the macro

#include "agent/base/format.hpp"

#include <fmt/format.h>

namespace nodeward {

std::string vformatted(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

}  // namespace nodeward
