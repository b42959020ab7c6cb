// Files whose lines are "NAME NUMBER", such as /proc/vmstat and a cgroup's cpu.stat. Pure.
#pragma once

#include <initializer_list>

#include "agent/base/text.hpp"

namespace nodeward::collectors {

inline double sum_of_counters(std::string_view text, std::initializer_list<std::string_view> names) {
  double sum = 0;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (contains(names, take_word(line))) sum += parse_number(trim(line)).value_or(0);
  }
  return sum;
}

}  // namespace nodeward::collectors
