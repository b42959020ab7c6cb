// The values that a term of select[] may have: one; several, when asking about any load; or none, on a host
// that lacks the resource. A test of no value is neither true nor false, and so is its negation.
#pragma once

#include "agent/lsf/resreq/select.hpp"

namespace nodeward::placement {

struct ValueRange {
  double minimum = 1;
  double maximum = 0;

  static ValueRange of(double value) { return {value, value}; }
  static ValueRange truth(bool may_be_true, bool may_be_false) {
    return {may_be_false ? 0.0 : 1.0, may_be_true ? 1.0 : 0.0};
  }

  [[nodiscard]] bool empty() const { return minimum > maximum; }
  [[nodiscard]] bool may_be_true() const { return !empty() && (minimum != 0 || maximum != 0); }
  [[nodiscard]] bool may_be_false() const { return minimum <= 0 && maximum >= 0; }
};

// + - * and /, of ranges that are not empty.
ValueRange calculate(ValueRange left, resreq::Operator operation, ValueRange right);

[[gnu::always_inline]] inline ValueRange combine(ValueRange left, resreq::Operator operation,
                                                 ValueRange right) {
  using enum resreq::Operator;
  if (operation != either && operation != both && (left.empty() || right.empty())) return {};
  const auto may_match = [&] { return left.minimum <= right.maximum && right.minimum <= left.maximum; };
  const auto may_differ = [&] { return left.minimum != right.maximum || right.minimum != left.maximum; };
  switch (operation) {
    case either:
      return ValueRange::truth(left.may_be_true() || right.may_be_true(),
                               left.may_be_false() && right.may_be_false());
    case both:
      return ValueRange::truth(left.may_be_true() && right.may_be_true(),
                               left.may_be_false() || right.may_be_false());
    case equal:
      return ValueRange::truth(may_match(), may_differ());
    case unequal:
      return ValueRange::truth(may_differ(), may_match());
    case at_least:
      return ValueRange::truth(left.maximum >= right.minimum, left.minimum < right.maximum);
    case at_most:
      return ValueRange::truth(left.minimum <= right.maximum, left.maximum > right.minimum);
    case above:
      return ValueRange::truth(left.maximum > right.minimum, left.minimum <= right.maximum);
    case below:
      return ValueRange::truth(left.minimum < right.maximum, left.maximum >= right.minimum);
    default:
      return calculate(left, operation, right);
  }
}

}  // namespace nodeward::placement
