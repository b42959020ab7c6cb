#include "agent/batch/placement/range.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {
namespace {

template <typename Operation>
ValueRange over_corners(ValueRange left, Operation operation, ValueRange right) {
  const std::array corners{operation(left.minimum, right.minimum), operation(left.minimum, right.maximum),
                           operation(left.maximum, right.minimum), operation(left.maximum, right.maximum)};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return {-kEndless, kEndless};
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

ValueRange quotient(ValueRange left, ValueRange right) {
  if (!right.may_be_true()) return {};
  return right.may_be_false() ? ValueRange{-kEndless, kEndless} : over_corners(left, std::divides{}, right);
}

}  // namespace

ValueRange calculate(ValueRange left, resreq::Operator operation, ValueRange right) {
  using enum resreq::Operator;
  if (operation == plus) return {left.minimum + right.minimum, left.maximum + right.maximum};
  if (operation == minus) return {left.minimum - right.maximum, left.maximum - right.minimum};
  return operation == times ? over_corners(left, std::multiplies{}, right) : quotient(left, right);
}

}  // namespace nodeward::placement
