// The ELIM protocol, "N name1 value1 ... nameN valueN": writing it safely and reading it warily. Pure.
//
// A LIM reads with scanf and atof. Half a line hangs it, "-" reads as idle, and "nan" breaks bsub.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nodeward::elim {

struct Pair {
  std::string name;
  std::string value;
  bool operator==(const Pair&) const = default;
};

// Rounds to LSF's INFINIT_LOAD, which the open LIMs take as "unknown". An omitted index keeps its old value.
inline constexpr std::string_view kUnknownValue = "2147483647";

// Empty for a value that is not finite. One too large to tell from kUnknownValue is capped.
std::optional<std::string> format_value(double value, int decimals);

// Sets `line` to as many of `pairs` as one atomic write to a pipe can carry, beginning at pairs[first] and
// going round. Returns how many it took.
std::size_t compose_line(std::span<const Pair> pairs, std::size_t first, std::string& line);

bool is_valid_name(std::string_view name);
bool is_valid_number(std::string_view value);
bool is_valid_text(std::string_view value);

// Cuts another ELIM's output into whole reports. Names are checked here; values depend on the resource.
class ReportReader {
 public:
  // Which rule was broken. After any but a banner, the report on that line is not to be believed, even if it
  // has been passed on.
  enum class Breach { banner, bad_report, text_after_report };

  struct Listener {
    std::function<void(const std::vector<Pair>&)> on_report;
    std::function<void(std::string_view message, Breach breach)> on_breach;
  };

  void feed(std::string_view bytes, const Listener& listener);
  // True inside a report, where a LIM would be waiting for the rest.
  [[nodiscard]] bool is_midway() const { return expected_ || !token_.empty(); }

 private:
  void take_token(const std::string& token, const Listener& listener);
  void abandon_report();

  std::string token_;
  std::optional<std::size_t> expected_;  // empty: the next token is a count
  std::vector<Pair> pairs_;
  bool wants_value_ = false;
  bool at_line_start_ = true;
  bool skipping_line_ = false;
};

}  // namespace nodeward::elim
