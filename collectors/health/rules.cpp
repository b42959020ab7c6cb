#include "collectors/health/rules.hpp"

#include "agent/base/files.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "collectors/health/expectations.hpp"

namespace nodeward::health {
namespace {

bool is_for_every_check(const settings::HealthRow& row) {
  return row.check == "*" || lower(row.check) == "all";
}

// Returns whether the word was there.
bool take_out_warn(std::string& expected) {
  std::vector<std::string> kept;
  bool warns = false;
  for (const std::string_view word : words(expected)) {
    std::vector<std::string_view> parts = split(word, ',');
    warns |=
        std::erase_if(parts, [](std::string_view part) { return equal_ignoring_case(part, "warn"); }) > 0;
    if (!parts.empty()) kept.push_back(join(parts, ","));
  }
  if (warns) expected = join(kept, " ");
  return warns;
}

Result<Rule> parse_rule(const Check& check, settings::HealthRow row) {
  using enum Check::Item;
  const bool warns = take_out_warn(row.expected);
  if (warns && equal_ignoring_case(row.expected, "ignore"))
    return fail("EXPECT has both `warn` and `ignore`");
  if (warns && row.expected.empty()) {
    // Like `ignore`, it may have a pattern. If it has one item that needs no other word, it expects that too.
    Rule rule = NW_TRY(parse_rule(check, {row.check, row.item, "ignore"}));
    if (rule.names_one() && (check.item == path || check.item == command)) NW_TRY(parse_rule(check, row));
    if (rule.names_one()) rule = parse_rule(check, row).value_or(rule);
    rule.softens = true;
    rule.warns = !std::exchange(rule.ignores, false);
    return rule;
  }
  Rule rule{.item = row.item, .ignores = equal_ignoring_case(row.expected, "ignore"), .warns = warns};
  if (check.item == none && !row.item.empty())
    return fail("the check `{}` takes no ITEM; write -", check.name);
  if (check.item == path && row.item.starts_with('/')) rule.item = resolve_path("/", row.item);
  if (!rule.ignores) {
    if ((check.item == path || check.item == command) && !row.item.starts_with('/'))
      return fail("ITEM must be an absolute path, not {}", quote(row.item));
    if (check.item == path && row.item.find_first_of("*?${") != std::string::npos)
      return fail("{} is a pattern or has a variable, but ITEM must be one path", quote(row.item));
    const bool needs_words =
        check.item == none || (check.item == pattern && !contains(words(check.expectations), "up"));
    if (row.expected.empty() && needs_words) return fail("EXPECT is empty");
    NW_TRY(read_expectations(check, row.expected, rule));
  }
  if (check.understand != nullptr) NW_TRY(check.understand(rule));
  return rule;
}

std::string cell(const std::string& text) {
  return text.empty() ? "-" : contains(text, ' ') ? "(" + text + ")" : text;
}

}  // namespace

Result<> check_row(const settings::HealthRow& row) {
  if (is_for_every_check(row)) {
    if (row.item.empty() && equal_ignoring_case(row.expected, "warn")) return Ok{};
    return fail("a row for every check must have - as its ITEM, and `warn` as its EXPECT");
  }
  std::vector<std::string_view> known;
  for (const Check* check : kChecks) {
    known.push_back(check->name);
    if (!equal_ignoring_case(row.check, check->name)) continue;
    NW_TRY(parse_rule(*check, row));
    return Ok{};
  }
  return fail("unknown CHECK {}{}", quote(row.check), suggest(lower(row.check), known));
}

Rules rules_for(const Check& check, const settings::CollectorSettings& settings) {
  Rules rules;
  for (const settings::HealthRow& row : settings.health_rows) {
    if (!equal_ignoring_case(row.check, check.name)) continue;
    Result<Rule> rule = parse_rule(check, row);
    if (!rule) continue;  // check_row() has refused it
    const auto has_same_item = [&](const Rule& earlier) { return earlier.item == rule->item; };
    if (rule->softens && std::ranges::any_of(rules, has_same_item)) rule->warns = false;
    // An override for a whole check counts wherever it stands.
    std::erase_if(rules, [&](const Rule& earlier) {
      return !rule->softens && has_same_item(earlier) && !(earlier.softens && earlier.item.empty());
    });
    rules.push_back(std::move(*rule));
  }
  return rules;
}

bool warns_of_everything(const settings::CollectorSettings& settings) {
  return std::ranges::any_of(settings.health_rows, is_for_every_check);
}

std::string suggested_table(const std::string& host, const std::string& root,
                            const settings::CollectorSettings& settings) {
  TextTable table{"llll"};
  table.add({"HOSTS", "CHECK", "ITEM", "EXPECT"});
  Inspection node{root, settings};
  std::string advice = "# Change HOSTS to the hosts that are built like this one, such as node[01-64].\n";
  bool has_shared = false;
  for (const Check* check : kChecks) {
    if (check->suggest == nullptr) continue;
    const std::string name{check->name};
    for (const auto& [item, expected, is_shared] : check->suggest(node)) {
      const bool can_be_written = item.find_first_of("()#\"\\") == std::string::npos &&
                                  printable(item) == item && syntax::check_typing(item) &&
                                  check_row({name, item, expected});
      if (can_be_written)
        table.add({host, name, cell(item), cell(is_shared ? expected + " warn" : expected)});
      has_shared |= is_shared;
    }
  }
  if (has_shared)
    advice +=
        "# The rows for network mounts only warn. Without `warn`, a fault of the server closes every host.\n";
  return formatted("{}Begin Health\n{}End Health\n", advice, table.text());
}

}  // namespace nodeward::health
