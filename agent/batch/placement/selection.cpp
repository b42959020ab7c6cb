#include "agent/batch/placement/selection.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {
namespace {

using resreq::Expression;
using resreq::Operator;

bool joins_tests(const Expression& expression) {
  return !expression.operators.empty() && expression.operators.front() <= Operator::both;
}

bool compares_two(const Expression& expression) {
  return expression.operators.size() == 1 && is_comparison(expression.operators.front());
}

class TermBuilder {
 public:
  TermBuilder(const Snapshot& snapshot, const Request& request) : snapshot_(snapshot), request_(request) {}

  // A test that names a size is worked out in the site's unit, which leaves bare numbers as they are: the
  // same 2 may be an amount (mem > 2) or a factor (mem > maxmem / 2).
  [[nodiscard]] Result<Term> test(const Expression& source) const {
    const bool is_scaled = snapshot_.size_unit != 'M' && names_a_size(source);
    return build(source, is_scaled ? 1 / resreq::Quantity{1}.in_mb(snapshot_.size_unit) : 1);
  }

 private:
  [[nodiscard]] Result<Term> build(const Expression& source, double units_per_mb) const {
    Term term{.source = &source};
    switch (source.kind) {
      case Expression::Kind::number:
        term.number = source.number.unit == 0 ? source.number.value : source.number.in_mb('M') * units_per_mb;
        return term;
      case Expression::Kind::word:
      case Expression::Kind::string:
        if (is_text(source)) return fail("{} is a string; compare it with another", quote(source.text));
        term.kind = Term::Kind::level;
        term.resource = NW_TRY(known_resource(snapshot_, source.text));
        if (snapshot_.resources[term.resource].is_size) term.number = units_per_mb;
        return term;
      case Expression::Kind::defined:
        term.kind = Term::Kind::defined;
        term.resource = NW_TRY(known_resource(snapshot_, source.text));
        return term;
      case Expression::Kind::negative:
        term.kind = Term::Kind::negative;
        break;
      case Expression::Kind::negation:
        term.kind = Term::Kind::negation;
        break;
      case Expression::Kind::chain:
        if (compares_two(source) && (is_text(source.operands[0]) || is_text(source.operands[1])))
          return text_comparison(source);
        term.kind = Term::Kind::chain;
    }
    const bool has_tests = joins_tests(source) || term.kind == Term::Kind::negation;
    term.operands.reserve(source.operands.size());
    for (const Expression& operand : source.operands)
      term.operands.push_back(NW_TRY(has_tests ? test(operand) : build(operand, units_per_mb)));
    return term;
  }

  [[nodiscard]] Result<Term> text_comparison(const Expression& source) const {
    Term term{.kind = Term::Kind::text_comparison, .source = &source};
    term.operands.reserve(2);
    const bool has_resource = text_resource(source.operands[0]) || text_resource(source.operands[1]);
    for (const Expression& side : source.operands) {
      // Beside a string resource, any word is a value: a model may share its name with a resource.
      const bool is_word = side.kind == Expression::Kind::word;
      if (is_word && !has_resource) NW_TRY(known_resource(snapshot_, side.text));
      if (side.kind != Expression::Kind::string && !(is_word && has_resource)) {
        return fail("{} compares a string with a number; put a string of digits in single quotes",
                    quote(to_string(source)));
      }
      const auto resource = text_resource(side);
      term.operands.push_back({.kind = resource ? Term::Kind::host_text : Term::Kind::text,
                               .source = &side,
                               .resource = resource.value_or(0),
                               .text = side.text});
    }
    resolve_wildcard(term.operands[0], term.operands[1]);
    resolve_wildcard(term.operands[1], term.operands[0]);
    return term;
  }

  // `any` is whatever the host has, and so is `local` where no host submitted the job.
  void resolve_wildcard(const Term& subject, Term& value) const {
    if (subject.kind != Term::Kind::host_text || value.kind != Term::Kind::text) return;
    if (subject.resource != config::kType && subject.resource != config::kModel) return;
    if (value.text == "local" && request_.submitted_from) {
      value.text = text_of(snapshot_, snapshot_.hosts[*request_.submitted_from], subject.resource);
    } else if (value.text == "local" || value.text == "any") {
      value = {.kind = Term::Kind::host_text, .source = value.source, .resource = subject.resource};
    }
  }

  [[nodiscard]] std::optional<std::size_t> resource_named(const Expression& source) const {
    return source.kind == Expression::Kind::word ? find_resource(snapshot_.resources, source.text)
                                                 : std::nullopt;
  }

  [[nodiscard]] std::optional<std::size_t> text_resource(const Expression& source) const {
    const auto found = resource_named(source);
    return found && snapshot_.resources[*found].type == config::Resource::Type::string ? found : std::nullopt;
  }

  [[nodiscard]] bool is_text(const Expression& source) const {
    return source.kind == Expression::Kind::string || text_resource(source);
  }

  [[nodiscard]] bool names_a_size(const Expression& source) const {
    if (const auto found = resource_named(source)) return snapshot_.resources[*found].is_size;
    return std::ranges::any_of(source.operands, [&](const Expression& each) { return names_a_size(each); });
  }

  const Snapshot& snapshot_;
  const Request& request_;
};

}  // namespace

Result<Selection> Selection::of(const Snapshot& snapshot, const Request& request) {
  const auto& select = request.requirement.select;
  return Selection{snapshot, request.assumes_any_load,
                   select ? NW_TRY(TermBuilder{snapshot, request}.test(*select)) : Term{}};
}

void Selection::prefetch(const Term& term, const Host& host) {
  if (term.kind == Term::Kind::level) placement::prefetch(host.levels[term.resource]);
  if (term.kind == Term::Kind::host_text) placement::prefetch(host.texts[term.resource]);
  for (const Term& operand : term.operands) prefetch(operand, host);
}

ValueRange Selection::evaluate(const Term& term, const Host& host) const {
  if (term.kind == Term::Kind::number) return ValueRange::of(term.number);
  if (term.kind == Term::Kind::level) return level(term, host);
  if (term.kind == Term::Kind::defined) return is_defined(term.resource, host);
  if (term.kind == Term::Kind::text_comparison) return compare_texts(term, host);
  ValueRange value = evaluate(term.operands.front(), host);
  if (term.kind == Term::Kind::negative) return {-value.maximum, -value.minimum};
  if (term.kind == Term::Kind::negation) return ValueRange::truth(value.may_be_false(), value.may_be_true());
  for (std::size_t i = 1; i < term.operands.size(); ++i)
    value = combine(value, term.source->operators[i - 1], evaluate(term.operands[i], host));
  return value;
}

bool Selection::may_change(std::size_t resource) const {
  return assumes_any_load_ && (snapshot_->resources[resource].is_dynamic || resource == config::kSlots ||
                               resource == config::kStatus);
}

ValueRange Selection::level(const Term& term, const Host& host) const {
  if (may_change(term.resource)) return {-kEndless, ceiling_of(host, term.resource) * term.number};
  const auto value = value_of(*snapshot_, host, term.resource);
  if (!value) return {};
  // What is reserved of a static resource comes back.
  const double unreserved =
      assumes_any_load_ ? level_of(*snapshot_, host, term.resource).measured.value_or(*value) : *value;
  return {std::min(*value, unreserved) * term.number, std::max(*value, unreserved) * term.number};
}

ValueRange Selection::is_defined(std::size_t resource, const Host& host) const {
  if (may_change(resource)) return ValueRange::truth(true, true);
  using enum config::Resource::Type;
  const auto type = snapshot_->resources[resource].type;
  const auto measured = level_of(*snapshot_, host, resource).measured;
  const bool has_it = type == string ? !text_of(*snapshot_, host, resource).empty()
                                     : measured && (type == numeric || *measured != 0);
  return ValueRange::truth(has_it, !has_it);
}

ValueRange Selection::compare_texts(const Term& term, const Host& host) const {
  const Term& left = term.operands[0];
  const Term& right = term.operands[1];
  const Operator operation = term.source->operators.front();
  const auto is_read = [](const Term& side) { return side.kind == Term::Kind::host_text; };
  if (is_read(left) && is_read(right) && left.resource == right.resource)
    return combine(ValueRange::of(0), operation, ValueRange::of(0));
  if ((is_read(left) && may_change(left.resource)) || (is_read(right) && may_change(right.resource)))
    return ValueRange::truth(true, true);
  const std::string_view first = is_read(left) ? text_of(*snapshot_, host, left.resource) : left.text;
  const std::string_view second = is_read(right) ? text_of(*snapshot_, host, right.resource) : right.text;
  if (first.empty() || second.empty()) return {};
  return combine(ValueRange::of(first.compare(second)), operation, ValueRange::of(0));
}

void Selection::describe_resources(const Term& term, const Host& host,
                                   std::vector<std::string>& facts) const {
  constexpr std::size_t kMaxFacts = 4;
  for (const Term& operand : term.operands) describe_resources(operand, host, facts);
  using enum Term::Kind;
  if ((term.kind != level && term.kind != host_text && term.kind != defined) || facts.size() == kMaxFacts)
    return;
  const config::Resource& resource = snapshot_->resources[term.resource];
  const double ceiling = may_change(term.resource) ? ceiling_of(host, term.resource) : kEndless;
  std::string fact = ceiling == kEndless ? describe_value(*snapshot_, host, term.resource)
                                         : formatted("{} is at most {}{}", resource.name, figure(ceiling),
                                                     resource.is_size ? "MB" : "");
  if (!contains(facts, fact)) facts.push_back(std::move(fact));
}

std::string Selection::objection(const Term& term, const Host& host) const {
  const Expression& source = *term.source;
  if (joins_tests(source) && source.operators.front() == Operator::both) {
    for (const Term& operand : term.operands) {
      if (!evaluate(operand, host).may_be_true()) return objection(operand, host);
    }
  }
  std::vector<std::string> facts;
  describe_resources(term, host, facts);
  std::string need = to_string(source);
  if (facts.empty()) return need + " is false";
  const auto is_resource = [](const Term& side) {
    return side.kind == Term::Kind::level || side.kind == Term::Kind::host_text;
  };
  if (compares_two(source) && facts.size() == 1 && is_resource(term.operands[0])) {
    need.erase(0, source.operands[0].text.size() + 1);
    const Expression& limit = source.operands[1];
    if (snapshot_->resources[term.operands[0].resource].is_size && limit.kind == Expression::Kind::number &&
        limit.number.unit == 0)
      need += {snapshot_->size_unit, 'B'};
  }
  return formatted("{}, needs {}", join(facts, " and "), need);
}

}  // namespace nodeward::placement
