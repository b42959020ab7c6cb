#include "agent/lsf/resreq/select.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

using Kind = Expression::Kind;

enum Precedence { kEither, kBoth, kEquality, kOrdering, kSum, kProduct, kUnary };

struct Spelling {
  std::string_view symbol;
  Operator meaning;
  int precedence;
};

// A longer symbol comes before its prefix, and the canonical spelling before any other.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"||", Operator::either, kEither},
    {"&&", Operator::both, kBoth},
    {"==", Operator::equal, kEquality},
    {"=", Operator::equal, kEquality},
    {"!=", Operator::unequal, kEquality},
    {">=", Operator::at_least, kOrdering},
    {"<=", Operator::at_most, kOrdering},
    {">", Operator::above, kOrdering},
    {"<", Operator::below, kOrdering},
    {"+", Operator::plus, kSum},
    {"-", Operator::minus, kSum},
    {"*", Operator::times, kProduct},
    {"/", Operator::divided_by, kProduct},
});

const Spelling& spelling_of(Operator meaning) {
  return *std::ranges::find(kSpellings, meaning, &Spelling::meaning);
}

int precedence_of(const Expression& expression) {
  return expression.kind == Kind::chain ? spelling_of(expression.operators.front()).precedence : kUnary;
}

class Parser {
 public:
  explicit Parser(Scanner& scanner) : scanner_(scanner) {}

  Result<Expression> chain(int precedence) {
    if (precedence == kUnary) return operand();
    Expression first = NW_TRY(chain(precedence + 1));
    const Spelling* next = accept_operator(precedence);
    if (next == nullptr) return first;
    Expression joined{.kind = Kind::chain};
    joined.operands.push_back(std::move(first));
    for (; next != nullptr; next = accept_operator(precedence)) {
      compared_ = precedence == kEquality || precedence == kOrdering;
      if (compared_) NW_TRY(refuse_bare_hyphen(joined.operands.back()));
      joined.operators.push_back(next->meaning);
      joined.operands.push_back(NW_TRY(chain(precedence + 1)));
    }
    return joined;
  }

  // For whatever stands where an operator, or else `closer`, should.
  Error not_an_operator(std::string_view closer) {
    const std::string_view ahead = scanner_.rest();
    const auto meant = [&](std::string_view symbol) {
      return scanner_.error_at(
          scanner_.position(),
          formatted("a single `{}` is no operator; did you mean `{}`?", ahead.front(), symbol));
    };
    if (ahead.starts_with('&') || ahead.starts_with(',') || ahead.starts_with(':')) return meant("&&");
    return ahead.starts_with('|') ? meant("||") : scanner_.expected(formatted("an operator or {}", closer));
  }

 private:
  const Spelling* accept_operator(int precedence) {
    const std::string_view ahead = scanner_.rest();
    const auto* const found = std::ranges::find_if(
        kSpellings, [&](const Spelling& each) { return ahead.starts_with(each.symbol); });
    if (found == kSpellings.end() || found->precedence != precedence) return nullptr;
    scanner_.advance(found->symbol.size());
    return found;
  }

  // Unquoted, hname==node-7 would be a subtraction and match no host.
  Result<> refuse_bare_hyphen(const Expression& left) {
    const bool takes_text =
        left.kind == Kind::word && (left.text == "hname" || left.text == "type" || left.text == "model");
    const std::string_view value = leading_token(scanner_.rest());
    if (!takes_text || value.empty() || !scanner_.rest().substr(value.size()).starts_with('-')) return Ok{};
    return scanner_.error_at(scanner_.position() + value.size(),
                             "a value that holds `-` needs single quotes");
  }

  Result<Expression> operand() {
    const bool is_compared = std::exchange(compared_, false);
    const char first = scanner_.rest().empty() ? '\0' : scanner_.rest().front();
    if (first == '(' || first == '!' || first == '-') return nested(first);
    if (first == '\'' || first == '"') return quoted_string(first);

    const std::string_view token = leading_token(scanner_.rest());
    if (token.empty()) return scanner_.expected("a resource or a value");
    const auto number = parse_quantity(token);
    if (!number && (is_digit(first) || first == '.')) {
      return scanner_.error_at(
          scanner_.position(),
          formatted("{} is no number or size; put a string that starts with a digit in single quotes",
                    quote(token)));
    }
    scanner_.advance(token.size());
    if (number) return Expression{.number = *number};
    if (!scanner_.rest().starts_with('(')) {
      return Expression{.kind = Kind::word, .text = std::string{is_compared ? token : formal_name(token)}};
    }
    if (token != "defined")
      return scanner_.error_at(scanner_.position(),
                               formatted("{} is no function; defined() is the only one", quote(token)));
    scanner_.advance(1);
    Expression test{.kind = Kind::defined, .text = NW_TRY(scanner_.resource_name())};
    NW_TRY(scanner_.expect(")"));
    return test;
  }

  Result<Expression> nested(char opener) {
    if (++depth_ > kDeepestNesting) {
      return scanner_.error_at(scanner_.position(),
                               formatted("nested more than {} levels deep", kDeepestNesting));
    }
    scanner_.advance(1);
    Expression inner = NW_TRY(chain(opener == '(' ? kEither : kUnary));
    --depth_;
    if (opener == '(')
      return scanner_.accept(")") ? Result<Expression>{std::move(inner)} : not_an_operator("`)`");
    Expression outer{.kind = opener == '!' ? Kind::negation : Kind::negative};
    outer.operands.push_back(std::move(inner));
    return outer;
  }

  Result<Expression> quoted_string(char mark) {
    std::string_view ahead = scanner_.rest().substr(1);
    const std::string_view text = take_until(ahead, mark);
    if (text.empty()) return scanner_.error_at(scanner_.position(), "missing value: the quotes are empty");
    if (printable(text) != text)
      return scanner_.error_at(scanner_.position(), "a string holds a control character");
    scanner_.advance(1 + text.size());
    NW_TRY(scanner_.expect({&mark, 1}));
    return Expression{.kind = Kind::string, .text = std::string{text}};
  }

  Scanner& scanner_;
  int depth_ = 0;
  bool compared_ = false;  // the next operand follows a comparison, so it may be a string value
};

std::string operand_text(const Expression& operand, int min_precedence) {
  return precedence_of(operand) >= min_precedence ? to_string(operand)
                                                  : formatted("({})", to_string(operand));
}

}  // namespace

Result<Expression> parse_select(Scanner& scanner) {
  Parser parser{scanner};
  const std::size_t start = scanner.position();
  Expression expression = NW_TRY(parser.chain(kEither));
  if (expression.kind == Kind::string)
    return scanner.error_at(start,
                            "a string alone selects nothing; are these quotes left over from a shell?");
  if (!scanner.rest().empty()) return parser.not_an_operator("the end of the section");
  return expression;
}

std::string to_string(const Expression& expression) {
  switch (expression.kind) {
    case Kind::number:
      return to_string(expression.number);
    case Kind::word:
      return expression.text;
    case Kind::string:
      return formatted("{0}{1}{0}", contains(expression.text, '\'') ? '"' : '\'', expression.text);
    case Kind::defined:
      return formatted("defined({})", expression.text);
    case Kind::negative:
    case Kind::negation:
      return (expression.kind == Kind::negation ? '!' : '-') +
             operand_text(expression.operands.front(), kUnary);
    case Kind::chain:
      break;
  }
  const int tighter = precedence_of(expression) + 1;
  std::string text = operand_text(expression.operands.front(), tighter);
  for (std::size_t i = 0; i < expression.operators.size(); ++i) {
    text += formatted(" {} {}", spelling_of(expression.operators[i]).symbol,
                      operand_text(expression.operands[i + 1], tighter));
  }
  return text;
}

Expression both(Expression left, Expression right) {
  Expression joined{.kind = Kind::chain};
  for (Expression* side : {&left, &right}) {
    if (precedence_of(*side) == kBoth) {
      std::ranges::move(side->operands, std::back_inserter(joined.operands));
    } else {
      joined.operands.push_back(std::move(*side));
    }
  }
  joined.operators.assign(joined.operands.size() - 1, Operator::both);
  return joined;
}

}  // namespace nodeward::resreq
