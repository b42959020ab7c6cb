#include "collectors/health/rules.hpp"

#include "agent/base/files.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "collectors/health/expectations.hpp"

namespace nodeward::health {
namespace {

Result<Rule> parse_rule(const Check& check, const settings::HealthRow& row) {
  using enum Check::Item;
  Rule rule{.item = row.item, .ignores = equal_ignoring_case(row.expected, "ignore")};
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
    std::erase_if(rules, [&](const Rule& earlier) { return earlier.item == rule->item; });
    rules.push_back(std::move(*rule));
  }
  return rules;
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
      if (can_be_written) table.add({is_shared ? "#" + host : host, name, cell(item), cell(expected)});
      has_shared |= is_shared;
    }
  }
  if (has_shared)
    advice +=
        "# The rows for network mounts are off. With one on, a fault of its server closes every host.\n";
  return formatted("{}Begin Health\n{}End Health\n", advice, table.text());
}

}  // namespace nodeward::health
