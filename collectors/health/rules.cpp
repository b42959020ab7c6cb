#include "collectors/health/rules.hpp"

#include "agent/base/files.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/resreq/quantity.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::health {
namespace {

struct NumberWord {
  std::string_view kind;
  std::string_view prefix;
  std::string_view suffix;
  std::string_view example;
  std::optional<double> Rule::*member;
  double least;
  double most;
};

constexpr auto kNumberWords = std::to_array<NumberWord>({
    {"count", "", "", "a count", &Rule::count, 0, 1e9},
    {"percent", "", "%", "a share such as 5%", &Rule::percent, 0, 100},
    {"rate", "", "gbps", "a rate such as 100Gbps", &Rule::gbps, 0, 1e9},
    {"every", "every=", "", "every=SECONDS", &Rule::every_seconds, 1, 86400},
    {"limit", "limit=", "", "limit=SECONDS", &Rule::limit_seconds, 0.1, 3600},
});

Result<> read_word(const Check& check, const std::string& word, Rule& rule) {
  const std::vector<std::string_view> kinds = words(check.expectations);
  std::vector<std::string_view> examples;
  for (const NumberWord& form : kNumberWords) {
    if (!contains(kinds, form.kind)) continue;
    examples.push_back(form.example);
    if (!word.starts_with(form.prefix) || !word.ends_with(form.suffix)) continue;
    const auto number =
        parse_number(word.substr(form.prefix.size(), word.size() - form.prefix.size() - form.suffix.size()));
    if (!number) continue;
    if (number < form.least || number > form.most)
      return fail("{} is not from {:g} to {:g}", quote(word), form.least, form.most);
    rule.*form.member = number;
    return Ok{};
  }
  if (contains(kinds, "size")) {
    examples.emplace_back("a size such as 250GB");
    if (const auto size = resreq::parse_quantity(word); size && size->unit != 0 && size->value >= 0) {
      rule.size_mb = size->in_mb('M');
      return Ok{};
    }
  }
  if (contains(kinds, "access")) {
    examples.emplace_back("rw, ro");
    rule.allows_read_only |= word == "ro";
    if (word == "ro" || word == "rw") return Ok{};
  }
  examples.emplace_back("ignore");
  return fail("EXPECT has {}, but the check `{}` takes: {}", quote(word), check.name, join(examples, ", "));
}

Result<Rule> parse_rule(const Check& check, const settings::HealthRow& row) {
  using enum Check::Item;
  Rule rule{.item = row.item, .ignores = equal_ignoring_case(row.expected, "ignore")};
  if (check.item == none && !row.item.empty())
    return fail("the check `{}` takes no ITEM; write -", check.name);
  if (rule.ignores) return rule;
  if ((check.item == path || check.item == command) && !row.item.starts_with('/'))
    return fail("ITEM must be an absolute path, not {}", quote(row.item));
  if (check.item == path) rule.item = resolve_path("/", row.item);
  if (row.expected.empty() && check.item != path && check.item != command) return fail("EXPECT is empty");
  for (const std::string_view word : words(row.expected)) NW_TRY(read_word(check, lower(word), rule));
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

std::vector<Rule> rules_for(const Check& check, const settings::CollectorSettings& settings) {
  std::vector<Rule> rules;
  for (const settings::HealthRow& row : settings.health_rows) {
    if (!equal_ignoring_case(row.check, check.name)) continue;
    Result<Rule> rule = parse_rule(check, row);
    if (!rule) continue;  // check_row() has refused it
    std::erase_if(rules, [&](const Rule& earlier) { return earlier.item == rule->item; });
    rules.push_back(std::move(*rule));
  }
  return rules;
}

Inspection inspection_for(const Check& check, const std::string& root,
                          const settings::CollectorSettings& settings) {
  Inspection inspection{root, settings, rules_for(check, settings)};
  std::erase_if(inspection.rules, [](const Rule& rule) { return rule.ignores; });
  return inspection;
}

std::string suggested_table(const std::string& host, const std::string& root,
                            const settings::CollectorSettings& settings) {
  TextTable table{"llll"};
  table.add({"HOSTS", "CHECK", "ITEM", "EXPECT"});
  for (const Check* check : kChecks) {
    if (check->suggest == nullptr) continue;
    for (const auto& [item, expected] : check->suggest(inspection_for(*check, root, settings))) {
      const bool can_be_written = item.find_first_of("()#\"\\") == std::string::npos &&
                                  printable(item) == item && syntax::check_typing(item);
      if (can_be_written) table.add({host, std::string{check->name}, cell(item), cell(expected)});
    }
  }
  return formatted(
      "# Change HOSTS to the hosts that are built like this one, such as node[01-64].\nBegin Health\n{}End "
      "Health\n",
      table.text());
}

}  // namespace nodeward::health
