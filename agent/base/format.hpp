// fmt's formatting, compiled once (format.cpp) so that no program needs libfmt at run time.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace nodeward {

#if FMT_VERSION >= 80000
template <typename... Args>
using Pattern = fmt::format_string<const Args&...>;
#else  // RHEL 8's fmt 6 checks patterns only at run time
template <typename... Args>
using Pattern = std::string_view;
#endif

std::string vformatted(fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
std::string formatted(Pattern<Args...> pattern, const Args&... args) {
  return vformatted(pattern, fmt::make_format_args(args...));
}

}  // namespace nodeward
