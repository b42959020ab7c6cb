#include "agent/lsf/syntax/values.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::syntax {

Result<bool> parse_yes_or_no(std::string_view text) {
  const std::string word = lower(text);
  if (word == "y" || word == "yes" || word == "1") return true;
  if (word == "n" || word == "no" || word == "0") return false;
  return fail("expected Y or N, found {}", quote(text));
}

Result<int> parse_count(std::string_view text, int minimum) {
  const auto count = parse_integer<int>(text);
  if (count >= minimum) return *count;
  return fail("expected a whole number from {} to {}, found {}", minimum, std::numeric_limits<int>::max(),
              quote(text));
}

Result<std::vector<std::string>> parse_administrators(const Line& line) {
  constexpr std::string_view kKey = "Administrators";
  if (const Result<> typed = check_typing(line.text); !typed)
    return line.mistake("{}", typed.error().message);
  std::string list = line.text;
  std::vector<std::string> names;
  if (contains(list, '=')) {
    const Assignment assignment = NW_TRY(parse_assignment(line));
    if (!equal_ignoring_case(assignment.key, kKey)) return names;
    list = assignment.value;
  }
  std::ranges::replace_if(
      list, [](char c) { return c == '(' || c == ')'; }, ' ');
  for (const std::string_view name : words(list)) {
    if (!equal_ignoring_case(name, kKey)) names.emplace_back(name);
  }
  return names;
}

std::optional<std::chrono::minutes> parse_hours_and_minutes(std::string_view text) {
  const std::string_view hours = contains(text, ':') ? take_until(text, ':') : "0";
  if (!is_digits(hours) || !is_digits(text) || hours.size() > 6 || text.size() > 6) return std::nullopt;
  return std::chrono::minutes{60 * parse_integer<int>(hours).value_or(0) +
                              parse_integer<int>(text).value_or(0)};
}

}  // namespace nodeward::syntax
