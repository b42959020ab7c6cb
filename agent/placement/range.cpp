#include "agent/placement/range.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "agent/placement/values.hpp"

namespace nodeward::placement {
namespace {

template <typename Operation>
Range over_corners(Range left, Operation operation, Range right) {
  const std::array corners{operation(left.least, right.least), operation(left.least, right.most),
                           operation(left.most, right.least), operation(left.most, right.most)};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return {-kEndless, kEndless};
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

Range quotient(Range left, Range right) {
  if (!right.may_be_true()) return {};
  return right.may_be_false() ? Range{-kEndless, kEndless} : over_corners(left, std::divides{}, right);
}

}  // namespace

Range combine(Range left, resreq::Operator operation, Range right) {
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
    case plus:
      return {left.least + right.least, left.most + right.most};
    case minus:
      return {left.least - right.most, left.most - right.least};
    case times:
      return over_corners(left, std::multiplies{}, right);
    case divided_by:
      break;
  }
  return quotient(left, right);
}

}  // namespace nodeward::placement
