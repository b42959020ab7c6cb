// The select[] section: an expression over a host's resources.
#pragma once

#include <string>
#include <vector>

#include "agent/lsf/resreq/quantity.hpp"
#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::resreq {

inline constexpr int kDeepestNesting = 100;

enum class Operator {
  either,
  both,
  equal,
  unequal,
  at_least,
  at_most,
  above,
  below,
  plus,
  minus,
  times,
  divided_by
};

constexpr bool is_comparison(Operator operation) {
  return operation >= Operator::equal && operation <= Operator::below;
}

struct Expression {
  enum class Kind {
    number,
    word,  // a resource or a bare string value: only the cluster's configuration can tell which
    string,
    defined,
    negative,
    negation,
    chain,  // operands joined, left to right, by operators of one precedence; flat, so length is not depth
  };

  Kind kind = Kind::number;
  Quantity number;
  std::string text;
  std::vector<Expression> operands;
  std::vector<Operator> operators;
  bool operator==(const Expression&) const = default;
};

Result<Expression> parse_select(Scanner& scanner);
std::string to_string(const Expression& expression);

// left && right
Expression both(Expression left, Expression right);

}  // namespace nodeward::resreq
