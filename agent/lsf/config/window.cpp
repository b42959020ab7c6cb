#include "agent/lsf/config/window.hpp"

#include "agent/base/text.hpp"

namespace nodeward::config {
namespace {

constexpr int kDayMinutes = 24 * 60;
constexpr int kWeekMinutes = 7 * kDayMinutes;
constexpr std::size_t kMaxWindows = 64;

struct Moment {
  int minute = 0;
  bool has_day = false;
};

// hour, hour:minute or day:hour:minute
std::optional<Moment> parse_moment(std::string_view text) {
  std::vector<int> fields;
  for (const std::string_view field : split(text, ':')) {
    if (!is_digits(field) || field.size() > 2) return std::nullopt;
    fields.push_back(parse_integer<int>(field).value_or(0));
  }
  if (fields.empty() || fields.size() > 3 || text.ends_with(':')) return std::nullopt;
  const bool has_day = fields.size() == 3;
  if (!has_day) fields.insert(fields.begin(), 0);
  fields.resize(3);
  const int in_day = fields[1] * 60 + fields[2];
  if (fields[0] > 7 || fields[2] > 59 || in_day > kDayMinutes) return std::nullopt;
  return Moment{fields[0] * kDayMinutes + in_day, has_day};
}

// From 1 to `period`: the same time again is a whole period away.
int minutes_between(int from, int to, int period) { return ((to - from - 1) % period + period) % period + 1; }

}  // namespace

bool Window::is_open(int week_minute) const {
  return spans.empty() || std::ranges::any_of(spans, [&](const Span& span) {
           return minutes_between(span.opens, week_minute, kWeekMinutes) % kWeekMinutes <
                  minutes_between(span.opens, span.closes, kWeekMinutes);
         });
}

std::optional<int> Window::minutes_to_change(int week_minute) const {
  const bool is_open_now = is_open(week_minute);
  std::optional<int> soonest;
  for (const Span& span : spans) {
    const int edge = is_open_now ? span.closes : span.opens;
    const int wait = minutes_between(week_minute, edge, kWeekMinutes);
    if (wait < soonest.value_or(kWeekMinutes) && is_open(edge) != is_open_now) soonest = wait;
  }
  return soonest;
}

Result<Window> parse_window(std::string_view text) {
  const std::vector<std::string_view> pieces = words(text);
  if (pieces.size() > kMaxWindows) return fail("more than {} time windows", kMaxWindows);
  Window window{.text = join(pieces, " ")};
  for (const std::string_view piece : pieces) {
    std::string_view rest = piece;
    const auto opens = parse_moment(take_until(rest, '-'));
    const auto closes = parse_moment(rest);
    if (!opens || !closes)
      return fail("{} is not a time window such as 20:00-8:30 or 5:19:00-1:8:30", quote(piece));
    if (opens->has_day != closes->has_day) return fail("{} names a day at one end only", quote(piece));
    const int period = opens->has_day ? kWeekMinutes : kDayMinutes;
    const int length = minutes_between(opens->minute, closes->minute, period);
    for (int start = opens->minute % period; start < kWeekMinutes; start += period)
      window.spans.push_back({start, (start + length) % kWeekMinutes});
  }
  return window;
}

}  // namespace nodeward::config
