#include "agent/lsf/resreq/layout.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

constexpr int kMaxSlots = 100'000'000;
constexpr auto kSpanKinds = std::to_array<std::string_view>({"hosts", "ptile", "block", "stripe", "gtile"});
constexpr auto kPreferences =
    std::to_array<std::string_view>({"config", "minavail", "maxavail", "bestfit", "compact"});

Result<> parse_tiles(Scanner& scanner, Span& span) {
  span.by_host_limit = scanner.accept("'!'") || scanner.accept("\"!\"") || scanner.accept("!");
  if (!span.by_host_limit && (scanner.rest().empty() || !is_letter(scanner.rest().front()))) {
    span.count = NW_TRY(scanner.positive_integer("a number of slots", kMaxSlots));
    return Ok{};
  }
  while ((!span.by_host_limit && span.per_type.empty()) || scanner.accept(",")) {
    std::string type{scanner.word()};
    if (type.empty()) return scanner.expected("a host type or model");
    NW_TRY(scanner.expect(":"));
    span.per_type.emplace_back(std::move(type),
                               NW_TRY(scanner.positive_integer("a number of slots", kMaxSlots)));
  }
  return Ok{};
}

enum UnitKeyword : std::size_t { kType, kPref, kMaxcus, kUsablecuslots, kBalance, kExcl };
constexpr auto kUnitKeywords =
    std::to_array<std::string_view>({"type", "pref", "maxcus", "usablecuslots", "balance", "excl"});

Result<> parse_unit_value(Scanner& scanner, std::size_t keyword, ComputeUnits& units) {
  if (keyword == kBalance || keyword == kExcl) {
    (keyword == kBalance ? units.balanced : units.exclusive) = true;
    return Ok{};
  }
  NW_TRY(scanner.expect("="));
  if (keyword == kType) {
    units.type = scanner.word();
    if (units.type.empty()) return scanner.expected("a compute unit type");
  } else if (keyword == kPref) {
    units.preference =
        static_cast<ComputeUnits::Preference>(NW_TRY(scanner.keyword("a preference", kPreferences)));
  } else {
    (keyword == kMaxcus ? units.max_units : units.min_slots_per_unit) =
        NW_TRY(scanner.positive_integer("a number", kMaxSlots));
  }
  return Ok{};
}

}  // namespace

Result<> parse_order(Scanner& scanner, Order& order) {
  order.sorts_for_each_job |= scanner.accept("!");
  do {
    const bool reversed = scanner.accept("-");
    order.keys.push_back({NW_TRY(scanner.resource_name()), reversed});
  } while (scanner.accept(":"));
  return scanner.expect_end("`:`");
}

Result<> parse_same(Scanner& scanner, std::vector<std::string>& resources) {
  do {
    std::string name = NW_TRY(scanner.resource_name());
    if (!contains(resources, name)) resources.push_back(std::move(name));
  } while (scanner.accept(":"));
  return scanner.expect_end("`:`");
}

Result<Span> parse_span(Scanner& scanner) {
  using enum Span::Kind;
  Span span{.kind = static_cast<Span::Kind>(NW_TRY(scanner.keyword("a span keyword", kSpanKinds)))};
  if (span.kind == stripe && scanner.rest().empty()) return span;
  NW_TRY(scanner.expect("="));
  if (span.kind == ptile || span.kind == gtile) {
    NW_TRY(parse_tiles(scanner, span));
  } else if (span.kind == hosts && scanner.accept("-1")) {
    span.count = -1;
  } else {
    span.count = NW_TRY(scanner.positive_integer("a number", kMaxSlots));
  }
  NW_TRY(scanner.expect_end(""));
  return span;
}

Result<ComputeUnits> parse_compute_units(Scanner& scanner) {
  ComputeUnits units;
  std::array<bool, kUnitKeywords.size()> seen{};
  do {
    const std::size_t start = scanner.position();
    const std::size_t keyword = NW_TRY(scanner.keyword("a cu keyword", kUnitKeywords));
    if (std::exchange(seen.at(keyword), true))
      return scanner.error_at(start, formatted("{} is given twice", kUnitKeywords.at(keyword)));
    NW_TRY(parse_unit_value(scanner, keyword, units));
    if (units.balanced && units.min_slots_per_unit)
      return scanner.error_at(start, "balance and usablecuslots do not go together");
    if (units.balanced && units.preference >= ComputeUnits::Preference::bestfit) {
      return scanner.error_at(start, "balance does not go with pref=bestfit or pref=compact");
    }
  } while (scanner.accept(":"));
  NW_TRY(scanner.expect_end("`:`"));
  return units;
}

std::string to_string(const Order& order) {
  std::vector<std::string> keys;
  keys.reserve(order.keys.size());
  for (const Order::Key& key : order.keys) keys.push_back((key.reversed ? "-" : "") + key.resource);
  return (order.sorts_for_each_job ? "!" : "") + join(keys, ":");
}

std::string to_string(const Span& span) {
  std::vector<std::string> values;
  if (span.count) values.push_back(std::to_string(*span.count));
  if (span.by_host_limit) values.emplace_back("'!'");
  for (const auto& [type, count] : span.per_type) values.push_back(formatted("{}:{}", type, count));
  return formatted("{}{}{}", kSpanKinds.at(static_cast<std::size_t>(span.kind)), values.empty() ? "" : "=",
                   join(values, ","));
}

std::string to_string(const ComputeUnits& units) {
  std::vector<std::string> parts;
  if (!units.type.empty()) parts.push_back("type=" + units.type);
  if (units.preference)
    parts.push_back(formatted("pref={}", kPreferences.at(static_cast<std::size_t>(*units.preference))));
  if (units.max_units) parts.push_back(formatted("maxcus={}", *units.max_units));
  if (units.min_slots_per_unit) parts.push_back(formatted("usablecuslots={}", *units.min_slots_per_unit));
  if (units.balanced) parts.emplace_back("balance");
  if (units.exclusive) parts.emplace_back("excl");
  return join(parts, ":");
}

}  // namespace nodeward::resreq
