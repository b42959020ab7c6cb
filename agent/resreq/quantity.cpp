#include "agent/resreq/quantity.hpp"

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
  return {text.begin(), std::ranges::find_if(text, [](char c) { return !is_name_char(c) && c != '.'; })};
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
