#include "agent/batch/placement/range.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "agent/batch/placement/values.hpp"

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

Range calculate(Range left, resreq::Operator operation, Range right) {
  using enum resreq::Operator;
  if (operation == plus) return {left.least + right.least, left.most + right.most};
  if (operation == minus) return {left.least - right.most, left.most - right.least};
  return operation == times ? over_corners(left, std::multiplies{}, right) : quotient(left, right);
}

}  // namespace nodeward::placement
