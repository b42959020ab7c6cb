// fmt's formatting, compiled once (format.cpp) so that no program needs libfmt at run time.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace nodeward {

std::string vformatted(fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
std::string formatted(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return vformatted(pattern, fmt::make_format_args(args...));
}

}  // namespace nodeward
