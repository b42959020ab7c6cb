#define FMT_HEADER_ONLY
// Keeps std::locale, and with it half a megabyte of libstdc++, out of the static ELIM.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // NOLINT(modernize-macro-to-enum): fmt tests for the macro

#include "agent/base/format.hpp"

#include <fmt/format.h>

namespace nodeward {

#if FMT_VERSION >= 70100
std::string vformatted(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}
#else
// RHEL 8's fmt prints the double 5 as "5.0". To avoid that, a plain {} whose value is a whole double is given
// a precision.
std::string vformatted(fmt::string_view pattern, fmt::format_args args) {
  const auto is_whole_double = [](auto value) {
    if constexpr (std::is_same_v<decltype(value), double>)
      return value > -1e16 && value < 1e16 && value == static_cast<double>(static_cast<long long>(value));
    return false;
  };
  std::string exact{pattern.data(), pattern.size()};
  int field = 0;
  for (std::size_t at = 0; (at = exact.find('{', at)) != std::string::npos; ++at) {
    if (exact[at + 1] == '{') {
      ++at;
    } else if (const auto argument = args.get(field++);
               exact[at + 1] == '}' && fmt::visit_format_arg(is_whole_double, argument)) {
      exact.insert(at + 1, ":.0f");
    }
  }
  return fmt::vformat(exact, args);
}
#endif

}  // namespace nodeward
