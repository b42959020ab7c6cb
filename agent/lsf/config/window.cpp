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

std::optional<int> parse_day(std::string_view text) {
  const std::vector<std::string_view> days =
      words("sunday monday tuesday wednesday thursday friday saturday");
  const auto day =
      std::ranges::find_if(days, [&](std::string_view name) { return name.starts_with(lower(text)); });
  return text.size() < 3 || day == days.end() ? std::nullopt
                                              : std::optional{static_cast<int>(day - days.begin())};
}

Result<> add_days(std::string_view word, std::vector<int>& days) {
  std::string_view rest = word;
  const auto first = parse_day(take_until(rest, '-'));
  const auto last = contains(word, '-') ? parse_day(rest) : first;
  if (!first || !last) return fail("{} is not a day or a range of days, such as Sat or Mon-Fri", quote(word));
  for (int day = *first; day <= *last + (*last < *first ? 7 : 0); ++day) days.push_back(day % 7);
  return Ok{};
}

Result<> add_days_and_hours(std::string_view text, Window& window) {
  std::vector<int> days;
  std::vector<std::string_view> hours;
  bool has_days_first = false;
  const std::string spaced = replace_all(replace_all(replace_all(text, ",", " "), " -", "-"), "- ", "-");
  for (const std::string_view word : words(spaced)) {
    if (is_digit(word.front())) {
      hours.push_back(word);
      continue;
    }
    has_days_first |= hours.empty();
    if (has_days_first && !hours.empty())
      return fail("put a `;` before {}, to tell which days have which hours", quote(word));
    NW_TRY(add_days(word, days));
  }
  if (hours.empty() && !days.empty()) hours = {"0:00-24:00"};
  for (const std::string_view piece : hours) {
    const std::vector<Window::Span> spans = NW_TRY(parse_window(piece)).spans;
    if (spans.size() == 1 && !days.empty()) return fail("{} has its own days", quote(piece));
    if (const auto ends = split(piece, '-'); parse_moment(ends[0])->minute == parse_moment(ends[1])->minute)
      return fail("{} ends when it begins", quote(piece));
    std::ranges::copy_if(spans, std::back_inserter(window.spans), [&](const Window::Span& span) {
      return days.empty() || contains(days, span.opens / kDayMinutes);
    });
  }
  return Ok{};
}

}  // namespace

Result<Window> parse_days_and_hours(std::string_view text) {
  Window window{.text = std::string{text}};
  for (const std::string_view piece : split(text, ';')) NW_TRY(add_days_and_hours(piece, window));
  if (window.spans.empty())
    return fail("it names no time; write, for example, `Mon-Fri 20:00-06:00; Sat,Sun`");
  return window;
}

int week_minute_at(std::time_t time) {
  std::tm local{};
  ::localtime_r(&time, &local);
  return (local.tm_wday * 24 + local.tm_hour) * 60 + local.tm_min;
}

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
