// /proc/uptime.
#pragma once

#include "agent/base/text.hpp"

namespace nodeward::collectors {

inline std::optional<double> parse_uptime_seconds(std::string_view text) {
  return parse_number(take_word(text));
}

}  // namespace nodeward::collectors
