#include "elim/protocol.hpp"

#include <climits>
#include <cmath>

#include "agent/base/format.hpp"
#include "agent/base/text.hpp"

namespace nodeward::elim {
namespace {

constexpr std::size_t kLongestToken = 39;  // OpenLava 4 overruns a buffer past this
constexpr std::size_t kMaxPairs = 1024;
constexpr double kInfinitLoad = 2147483648.0;
constexpr double kLargestValue = 2147483000.0;  // still below kInfinitLoad as a 32-bit float

}  // namespace

std::optional<std::string> format_value(double value, int decimals) {
  if (!std::isfinite(value)) return std::nullopt;
  // Formatted with integers, because after a minute's sleep the tables for printing floating point are all
  // cache misses.
  double scaled = std::min(std::abs(value), kLargestValue);
  for (int i = 0; i < decimals; ++i) scaled *= 10;
  std::string text = std::to_string(std::llrint(scaled));
  const auto fraction = static_cast<std::size_t>(decimals);
  if (text.size() <= fraction) text.insert(0, fraction + 1 - text.size(), '0');
  if (fraction > 0) text.insert(text.size() - fraction, 1, '.');
  return value < 0 ? '-' + text : text;
}

std::size_t compose_line(std::span<const Pair> pairs, std::size_t first, std::string& line) {
  constexpr std::size_t kRoom = PIPE_BUF - sizeof "1024\n";
  line.clear();
  std::size_t taken = 0;
  for (; taken < pairs.size(); ++taken) {
    const Pair& pair = pairs[(first + taken) % pairs.size()];
    if (line.size() + pair.name.size() + pair.value.size() + 2 > kRoom) break;
    line.append(1, ' ').append(pair.name).append(1, ' ').append(pair.value);
  }
  line.insert(0, std::to_string(taken)).append(1, '\n');
  return taken;
}

bool is_valid_name(std::string_view name) {
  return is_valid_text(name) && !is_digit(name.front()) &&
         name.find_first_of(":.()[]{}+-*/!&|<>@=,'\"`") == std::string_view::npos;
}

bool is_valid_number(std::string_view value) {
  const auto number =
      parse_number(value.starts_with('+') && !value.starts_with("+-") ? value.substr(1) : value);
  return value.size() <= kLongestToken && number && std::abs(*number) <= kInfinitLoad;
}

bool is_valid_text(std::string_view value) {
  return !value.empty() && value.size() <= kLongestToken &&
         std::ranges::all_of(value, [](char c) { return c > ' ' && c < '\x7f'; });
}

void ReportReader::feed(std::string_view bytes, const Listener& listener) {
  for (const char byte : bytes) {
    if (!is_blank(byte)) {
      // One byte past the limit is enough to see that the token is too long.
      if (!skipping_line_ && token_.size() <= kLongestToken) token_ += byte;
      continue;
    }
    if (!token_.empty()) {
      take_token(std::exchange(token_, {}), listener);
      at_line_start_ = false;
    }
    if (byte != '\n') continue;
    // A report may run over several lines, but the next line's count must never pass for a value.
    if (wants_value_) {
      listener.on_breach(formatted("no value after {}", quote(pairs_.back().name)), Breach::bad_report);
      abandon_report();
    }
    at_line_start_ = true;
    skipping_line_ = false;
  }
}

void ReportReader::take_token(const std::string& token, const Listener& listener) {
  if (expected_ && at_line_start_ && is_digits(token)) {
    listener.on_breach(
        formatted("a line announced {} and gave {}", counted(*expected_, "value"), pairs_.size()),
        Breach::bad_report);
    abandon_report();
  }
  if (wants_value_) {
    pairs_.back().value = token;
    wants_value_ = false;
  } else if (const auto count = parse_integer<std::size_t>(token);
             !expected_ && count && *count <= kMaxPairs) {
    expected_ = count;
  } else if (expected_ && is_valid_name(token)) {
    pairs_.push_back({token, {}});
    wants_value_ = true;
  } else {
    listener.on_breach(
        formatted("{} where a {} belongs", quote(token), expected_ ? "resource name" : "count"),
        expected_        ? Breach::bad_report
        : at_line_start_ ? Breach::banner
                         : Breach::text_after_report);
    abandon_report();
    skipping_line_ = true;
  }
  if (!wants_value_ && expected_ == pairs_.size()) {
    listener.on_report(pairs_);
    abandon_report();
  }
}

void ReportReader::abandon_report() {
  expected_.reset();
  pairs_.clear();
  wants_value_ = false;
}

}  // namespace nodeward::elim
