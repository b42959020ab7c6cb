// /proc/loadavg, such as "0.20 0.18 0.12 1/80 11206".
#pragma once

#include <sys/types.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {

struct LoadAverage {
  double minute = 0;
  double quarter_hour = 0;
  double runnable = 0;
  pid_t last_pid = 0;  // that was given out; 0: unknown
};

inline std::optional<LoadAverage> read_load_average(const std::string& root) {
  const std::string text = read_attribute(root + "/proc/loadavg");
  std::vector<std::string_view> fields = words(text);
  fields.resize(5);
  const auto minute = parse_number(fields[0]);
  const auto quarter_hour = parse_number(fields[2]);
  const auto runnable = parse_number(take_until(fields[3], '/'));
  if (!minute || !quarter_hour || !runnable) return std::nullopt;
  return LoadAverage{*minute, *quarter_hour, *runnable, parse_integer<pid_t>(fields[4]).value_or(0)};
}

}  // namespace nodeward::collectors
