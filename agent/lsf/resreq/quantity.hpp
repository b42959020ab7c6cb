// A number as select[] and rusage[] write it, perhaps with a unit of size: 10, 0.5GB, 16G.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nodeward::resreq {

struct Quantity {
  double value = 0;
  char unit = 0;  // one of "KMGTPEZ", or 0 for none
  bool operator==(const Quantity&) const = default;

  // `default_unit` is the site's LSF_UNIT_FOR_LIMITS.
  [[nodiscard]] double in_mb(char default_unit) const;
};

// 'G' for "G", "GB" or "gb".
std::optional<char> parse_size_unit(std::string_view text);

// The longest start of `text` that could be one number or one bare word.
std::string_view leading_token(std::string_view text);

std::optional<Quantity> parse_quantity(std::string_view token);
std::string to_string(const Quantity& quantity);

}  // namespace nodeward::resreq
