// The values that a term of select[] may have: one; several, when asking about any load; or none, on a host
// that lacks the resource. A test of no value is neither true nor false, and so is its negation.
#pragma once

#include "agent/lsf/resreq/select.hpp"

namespace nodeward::placement {

struct Range {
  double least = 1;
  double most = 0;

  static Range of(double value) { return {value, value}; }
  static Range truth(bool may_be_true, bool may_be_false) {
    return {may_be_false ? 0.0 : 1.0, may_be_true ? 1.0 : 0.0};
  }

  [[nodiscard]] bool empty() const { return least > most; }
  [[nodiscard]] bool may_be_true() const { return !empty() && (least != 0 || most != 0); }
  [[nodiscard]] bool may_be_false() const { return least <= 0 && most >= 0; }
};

// + - * and /, of ranges that are not empty.
Range calculate(Range left, resreq::Operator operation, Range right);

[[gnu::always_inline]] inline Range combine(Range left, resreq::Operator operation, Range right) {
  using enum resreq::Operator;
  if (operation != either && operation != both && (left.empty() || right.empty())) return {};
  const auto may_match = [&] { return left.least <= right.most && right.least <= left.most; };
  const auto may_differ = [&] { return left.least != right.most || right.least != left.most; };
  switch (operation) {
    case either:
      return Range::truth(left.may_be_true() || right.may_be_true(),
                          left.may_be_false() && right.may_be_false());
    case both:
      return Range::truth(left.may_be_true() && right.may_be_true(),
                          left.may_be_false() || right.may_be_false());
    case equal:
      return Range::truth(may_match(), may_differ());
    case unequal:
      return Range::truth(may_differ(), may_match());
    case at_least:
      return Range::truth(left.most >= right.least, left.least < right.most);
    case at_most:
      return Range::truth(left.least <= right.most, left.most > right.least);
    case above:
      return Range::truth(left.most > right.least, left.least <= right.most);
    case below:
      return Range::truth(left.least < right.most, left.most >= right.least);
    default:
      return calculate(left, operation, right);
  }
}

}  // namespace nodeward::placement
