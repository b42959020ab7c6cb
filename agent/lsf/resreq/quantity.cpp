#include "agent/lsf/resreq/quantity.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

constexpr std::string_view kUnits = "KMGTPEZ";

}  // namespace

double Quantity::in_mb(char default_unit) const {
  double mb = value / 1024;
  for (std::size_t steps = kUnits.find(unit != 0 ? unit : default_unit); steps > 0; --steps) mb *= 1024;
  return mb;
}

std::optional<char> parse_size_unit(std::string_view text) {
  for (const char unit : kUnits) {
    const std::string name{unit, 'B'};
    if (equal_ignoring_case(text, name) || equal_ignoring_case(text, {&unit, 1})) return unit;
  }
  return std::nullopt;
}

std::string_view leading_token(std::string_view text) {
  const auto end_from = [&](std::size_t start) {
    while (start < text.size() && (is_name_char(text[start]) || text[start] == '.')) ++start;
    return start;
  };
  const std::string_view token = text.substr(0, end_from(0));
  const std::string_view rest = text.substr(token.size());
  // awk and Python write 1e-05. Its `e` is an exponent, and not the unit for exabytes.
  const bool has_exponent = (token.ends_with('e') || token.ends_with('E')) && token.size() > 1 &&
                            token.find_first_not_of("0123456789.") == token.size() - 1 && rest.size() > 1 &&
                            (rest[0] == '-' || rest[0] == '+') && is_digit(rest[1]);
  return has_exponent ? text.substr(0, end_from(token.size() + 1)) : token;
}

std::optional<Quantity> parse_quantity(std::string_view token) {
  if (token.empty() || is_letter(token.front())) return std::nullopt;
  if (const auto plain = parse_number(token)) return Quantity{*plain};
  const std::size_t digits = std::min(token.find_first_not_of("0123456789."), token.size());
  const auto value = parse_number(token.substr(0, digits));
  const auto unit = parse_size_unit(token.substr(digits));
  return value && unit ? std::optional{Quantity{*value, *unit}} : std::nullopt;
}

std::string to_string(const Quantity& quantity) {
  std::array<char, 400> digits;  // any double, written without an exponent
  std::string text{digits.begin(),
                   std::to_chars(digits.begin(), digits.end(), quantity.value, std::chars_format::fixed).ptr};
  return quantity.unit != 0 ? text + quantity.unit + 'B' : text;
}

}  // namespace nodeward::resreq
