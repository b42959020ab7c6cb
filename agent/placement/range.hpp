// The values that a term of select[] may have: one; several, when asking about any load; or none, on a host
// that lacks the resource. A test of no value is neither true nor false, and so is its negation.
#pragma once

#include "agent/resreq/select.hpp"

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

Range combine(Range left, resreq::Operator operation, Range right);

}  // namespace nodeward::placement
