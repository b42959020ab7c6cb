// /proc/meminfo, and each NUMA node's file of that name.
#pragma once

#include <optional>
#include <string_view>

#include "agent/base/text.hpp"

namespace nodeward::collectors {

// The figure of one line, such as "MemTotal", in MB.
inline std::optional<double> meminfo_mb(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    std::string_view rest = text.substr(at + key.size());
    if ((at > 0 && !is_blank(text[at - 1])) || !take_until(rest, ':').empty()) continue;
    if (const auto kb = parse_integer<std::uint64_t>(take_word(rest))) return static_cast<double>(*kb) / 1024;
  }
  return std::nullopt;
}

}  // namespace nodeward::collectors
