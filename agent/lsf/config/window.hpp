// DISPATCH_WINDOW: the times of the week at which jobs may start. Pure.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::config {

// Times are minutes since Sunday 00:00, local time.
struct Window {
  struct Span {
    int opens = 0;
    int closes = 0;
  };

  std::string text;         // as written, for display
  std::vector<Span> spans;  // none: always open

  [[nodiscard]] bool is_open(int week_minute) const;
  // Minutes until is_open() changes. Empty if it never does.
  [[nodiscard]] std::optional<int> minutes_to_change(int week_minute) const;
};

// "5:19:00-1:8:30 20:00-8:30"
Result<Window> parse_window(std::string_view text);

// Also as people write it: "Mon-Fri 20:00-06:00; Sat,Sun". Hours that pass midnight end on the next day.
Result<Window> parse_days_and_hours(std::string_view text);

int week_minute_at(std::time_t time);

}  // namespace nodeward::config
