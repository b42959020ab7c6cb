#include "agent/batch/dispatcher/dependency.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/select.hpp"

namespace nodeward::dispatcher {
namespace {

using Kind = Condition::Kind;

constexpr auto kTests =
    std::to_array<std::string_view>({"done", "ended", "exit", "started", "numdone", "numended", "numexit",
                                     "numstart", "numrun", "numpend", "numhold"});
constexpr auto kComparisons = std::to_array<std::string_view>({"==", "!=", ">=", "<=", ">", "<"});

Condition joined(Kind kind, std::vector<Condition> operands) {
  if (operands.size() == 1) return std::move(operands.front());
  return {.kind = kind, .operands = std::move(operands)};
}

class ConditionParser {
 public:
  ConditionParser(std::string_view text, const JobFinder& find) : rest_(text), find_(find) {}

  Result<Condition> whole() {
    Condition condition = NW_TRY(chain(Kind::any, 0));
    if (!trim(rest_).empty()) return expected("`&&` or `||`");
    return condition;
  }

 private:
  bool take(std::string_view symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  std::string_view take_bare_word() {
    rest_ = trim(rest_);
    std::size_t size = std::min(rest_.find_first_of(" \t(),&|!<>=["), rest_.size());
    // A list of indices may hold commas.
    if (rest_.substr(size).starts_with('[')) size = std::min(rest_.find(']', size), rest_.size() - 1) + 1;
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  [[nodiscard]] Error expected(std::string_view what) const {
    return fail("Bad dependency condition: expected {} at {}", what,
                rest_.empty() ? "the end" : quote(rest_));
  }

  Result<Condition> chain(Kind kind, int depth) {
    std::vector<Condition> operands;
    do {
      operands.push_back(NW_TRY(kind == Kind::any ? chain(Kind::all, depth) : operand(depth)));
    } while (take(kind == Kind::any ? "||" : "&&"));
    return joined(kind, std::move(operands));
  }

  Result<Condition> operand(int depth) {
    if (depth > resreq::kDeepestNesting)
      return fail("Bad dependency condition: nested more than {} deep", resreq::kDeepestNesting);
    if (take("!")) {
      Condition negation{.kind = Kind::negation};
      negation.operands.push_back(NW_TRY(operand(depth + 1)));
      return negation;
    }
    if (take("(")) {
      Condition inside = NW_TRY(chain(Kind::any, depth + 1));
      if (!take(")")) return expected("`)`");
      return inside;
    }
    const std::string_view start = rest_;
    const std::string_view name = take_bare_word();
    if (name.starts_with('"') || name.starts_with('\'') || !take("(")) {
      rest_ = start;
      return tests({.kind = Kind::done}, NW_TRY(jobs()));
    }
    return call(name);
  }

  Result<Condition> call(std::string_view name) {
    const auto* const known = std::ranges::find(kTests, name);
    if (known == kTests.end())
      return fail("The dependency condition {} is not supported{}", quote(name), suggest(name, kTests));
    Condition test{.kind = static_cast<Kind>(static_cast<int>(Kind::done) + (known - kTests.begin()))};
    const std::vector<JobId> ids = NW_TRY(jobs());
    const bool is_count = test.kind >= Kind::numdone;
    if (is_count && std::ranges::any_of(ids, [](const JobId& id) { return id.index != 0; }))
      return fail("{}() counts the elements of a whole array", name);
    const bool has_comparison = (is_count || test.kind == Kind::exit) && take(",");
    if (is_count && !has_comparison) return expected("`,`, and then a count or `*`");
    if (has_comparison && !(is_count && take("*"))) {
      const auto* const symbol = std::ranges::find_if(kComparisons, [&](auto each) { return take(each); });
      test.comparison = symbol == kComparisons.end() ? "==" : *symbol;
      const auto number = parse_integer<int>(take_bare_word());
      if (!number) return expected(is_count ? "a count" : "an exit code");
      test.number = *number;
    }
    if (!take(")")) return expected("`)`");
    return tests(test, ids);
  }

  Result<std::vector<JobId>> jobs() {
    for (const char* mark : {"\"", "'"}) {
      if (!take(mark)) continue;
      if (!contains(rest_, *mark)) return expected("a closing quote");
      return find_(take_until(rest_, *mark), true);
    }
    const std::string_view word = take_bare_word();
    if (word.empty()) return expected("a job's id or name");
    return find_(word, false);
  }

  Result<Condition> tests(const Condition& pattern, const std::vector<JobId>& ids) {
    test_count_ += ids.size();
    if (test_count_ > kMaxTests) return fail("A dependency condition may name at most {} jobs", kMaxTests);
    std::vector<Condition> each(ids.size(), pattern);
    for (std::size_t at = 0; at < ids.size(); ++at) each[at].job = ids[at];
    return joined(Kind::all, std::move(each));
  }

  std::string_view rest_;
  const JobFinder& find_;
  std::size_t test_count_ = 0;
};

}  // namespace

std::size_t Condition::part_count() const {
  std::size_t count = 1;
  for (const Condition& operand : operands) count += operand.part_count();
  return count;
}

bool Condition::has(const std::function<bool(const Condition&)>& is_it) const {
  return is_it(*this) ||
         std::ranges::any_of(operands, [&](const Condition& operand) { return operand.has(is_it); });
}

Result<JobId> parse_named_job(std::string_view word) {
  if (!word.ends_with("[*]")) return protocol::parse_job_id(word);
  return JobId{NW_TRY(protocol::parse_job_id(word.substr(0, word.size() - 3))).number, kSameElement};
}

Result<Condition> parse_condition(std::string_view text) {
  return parse_condition(text, [](std::string_view word, bool) -> Result<std::vector<JobId>> {
    return std::vector{NW_TRY(parse_named_job(word))};
  });
}

Result<Condition> parse_condition(std::string_view text, const JobFinder& find) {
  return ConditionParser{text, find}.whole();
}

std::string to_string(const Condition& condition) {
  if (condition.operands.empty()) {
    const std::string code = !condition.comparison.empty()
                                 ? formatted(", {} {}", condition.comparison, condition.number)
                             : condition.kind >= Kind::numdone ? ", *"
                                                               : "";
    const JobId& job = condition.job;
    const auto test = static_cast<std::size_t>(condition.kind) - static_cast<std::size_t>(Kind::done);
    return formatted("{}({}{})", kTests.at(test),
                     job.index == kSameElement ? formatted("{}[*]", job.number) : to_string(job), code);
  }
  std::vector<std::string> operands;
  for (const Condition& operand : condition.operands) {
    const bool is_looser = operand.kind < condition.kind
                               ? condition.kind == Kind::negation
                               : operand.kind == Kind::any && condition.kind == Kind::all;
    operands.push_back(is_looser ? formatted("({})", to_string(operand)) : to_string(operand));
  }
  if (condition.kind == Kind::negation) return "!" + operands.front();
  return join(operands, condition.kind == Kind::all ? " && " : " || ");
}

}  // namespace nodeward::dispatcher
