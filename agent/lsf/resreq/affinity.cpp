#include "agent/lsf/resreq/affinity.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

template <std::size_t N>
using Names = std::array<std::string_view, N>;

// Each list follows its enum's order.
constexpr Names<6> kLevels{"thread", "core", "socket", "numa", "cpu", "mcm"};
constexpr Names<4> kPolicies{"none", "localonly", "localprefer", "interleave"};
constexpr Names<3> kDistributions{"any", "pack", "balance"};
constexpr Names<3> kScopes{"intask", "injob", "alljobs"};
constexpr std::array kScopeFlags{&Exclusive::in_task, &Exclusive::in_job, &Exclusive::all_jobs};
constexpr int kMaxUnits = 65536;

Result<Level> parse_level(Scanner& scanner) {
  const std::size_t found = NW_TRY(scanner.keyword("a processor unit", kLevels));
  if (kLevels.at(found) == "cpu") return Level::thread;
  return kLevels.at(found) == "mcm" ? Level::numa : static_cast<Level>(found);
}

// Reads "KEYWORD=", and refuses a keyword that has come before.
template <std::size_t N>
Result<std::string_view> parse_key(Scanner& scanner, std::string_view what, const Names<N>& keys,
                                   std::array<bool, N>& seen) {
  const std::size_t start = scanner.position();
  const std::size_t key = NW_TRY(scanner.keyword(what, keys));
  if (std::exchange(seen.at(key), true))
    return scanner.error_at(start, formatted("{} is given twice", keys.at(key)));
  NW_TRY(scanner.expect("="));
  return keys.at(key);
}

Result<Exclusive> parse_exclusive(Scanner& scanner) {
  NW_TRY(scanner.expect("("));
  const std::size_t start = scanner.position();
  Exclusive exclusive{.level = NW_TRY(parse_level(scanner))};
  if (exclusive.level == Level::thread)
    return scanner.error_at(start, "exclusive takes numa, socket or core; a thread is never shared");
  if (scanner.accept(",")) {
    do {
      exclusive.*kScopeFlags.at(NW_TRY(scanner.keyword("a scope", kScopes))) = true;
    } while (scanner.accept("|"));
  } else {
    exclusive.in_job = true;
  }
  NW_TRY(scanner.expect(")"));
  return exclusive;
}

Result<> parse_unit_options(Scanner& scanner, Affinity& affinity) {
  static constexpr Names<2> kOptions{"same", "exclusive"};
  affinity.units_per_group = NW_TRY(scanner.positive_integer("a number of units", kMaxUnits));
  for (std::array<bool, kOptions.size()> seen{}; scanner.accept(",");) {
    if (NW_TRY(parse_key(scanner, "an option of a unit", kOptions, seen)) == "exclusive") {
      affinity.exclusive = NW_TRY(parse_exclusive(scanner));
      continue;
    }
    const std::size_t start = scanner.position();
    const Level same = NW_TRY(parse_level(scanner));
    if (same <= affinity.unit && (same != Level::socket || affinity.unit != Level::numa)) {
      return scanner.error_at(start, formatted("same= must name a level above {}", to_string(affinity.unit)));
    }
    affinity.same = same;
  }
  return scanner.accept(")") ? Result<>{Ok{}} : scanner.expected("`,` or `)`");
}

Result<> parse_distribute(Scanner& scanner, Affinity& affinity) {
  affinity.distribute = static_cast<Distribution>(NW_TRY(scanner.keyword("a distribution", kDistributions)));
  if (affinity.distribute != Distribution::pack || !scanner.accept("(")) return Ok{};
  affinity.pack_into_one = NW_TRY(parse_level(scanner));
  for (const std::string_view symbol : {"=", "1", ")"}) NW_TRY(scanner.expect(symbol));
  return Ok{};
}

}  // namespace

Result<Affinity> parse_affinity(Scanner& scanner) {
  static constexpr Names<3> kClauses{"cpubind", "membind", "distribute"};
  Affinity affinity{.unit = NW_TRY(parse_level(scanner))};
  if (scanner.accept("(")) NW_TRY(parse_unit_options(scanner, affinity));
  if (scanner.accept("*")) affinity.groups = NW_TRY(scanner.positive_integer("a count", kMaxUnits));
  for (std::array<bool, kClauses.size()> seen{}; scanner.accept(":");) {
    const std::string_view clause = NW_TRY(parse_key(scanner, "an affinity clause", kClauses, seen));
    if (clause == "cpubind") {
      affinity.cpubind = NW_TRY(parse_level(scanner));
    } else if (clause == "membind") {
      affinity.membind = static_cast<MemoryPolicy>(
          1 + NW_TRY(scanner.keyword("a memory policy", std::span{kPolicies}.subspan(1))));
    } else {
      NW_TRY(parse_distribute(scanner, affinity));
    }
  }
  NW_TRY(scanner.expect_end("`:`"));
  return affinity;
}

std::string to_string(const Affinity& affinity) {
  std::string text = formatted("{}({}", to_string(affinity.unit), affinity.units_per_group);
  if (affinity.same) text += formatted(",same={}", to_string(*affinity.same));
  if (affinity.exclusive) text += "," + to_string(*affinity.exclusive);
  text += formatted(")*{}", affinity.groups);
  if (affinity.cpubind) text += formatted(":cpubind={}", to_string(*affinity.cpubind));
  if (affinity.membind != MemoryPolicy::none) text += formatted(":membind={}", to_string(affinity.membind));
  if (affinity.distribute != Distribution::any) {
    text += formatted(":distribute={}", kDistributions.at(static_cast<std::size_t>(affinity.distribute)));
  }
  if (affinity.pack_into_one) text += formatted("({}=1)", to_string(*affinity.pack_into_one));
  return text;
}

std::string to_string(const Exclusive& exclusive) {
  std::vector<std::string_view> scopes;
  for (std::size_t i = 0; i < kScopes.size(); ++i) {
    if (exclusive.*kScopeFlags.at(i)) scopes.push_back(kScopes.at(i));
  }
  return formatted("exclusive=({},{})", to_string(exclusive.level), join(scopes, "|"));
}

std::string_view to_string(Level level) { return kLevels.at(static_cast<std::size_t>(level)); }
std::string_view to_string(MemoryPolicy policy) { return kPolicies.at(static_cast<std::size_t>(policy)); }

std::optional<MemoryPolicy> parse_memory_policy(std::string_view name) {
  const auto* const found = std::ranges::find(kPolicies, name);
  if (found == kPolicies.end()) return std::nullopt;
  return static_cast<MemoryPolicy>(found - kPolicies.begin());
}

Result<Distribution> parse_distribution(std::string_view name) {
  const auto* const found = std::ranges::find(kDistributions, lower(name));
  if (found == kDistributions.end())
    return fail("{} is not a distribution{}", quote(name), suggest(name, kDistributions));
  return static_cast<Distribution>(found - kDistributions.begin());
}

}  // namespace nodeward::resreq
