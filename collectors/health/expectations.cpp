#include "collectors/health/expectations.hpp"

#include <sys/stat.h>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/quantity.hpp"

namespace nodeward::health {
namespace {

struct NumberWord {
  std::string_view kind;
  std::string_view prefix;
  std::string_view suffixes;  // any one of these words
  std::string_view example;
  std::optional<double> Rule::*member;
  double least;
  double most;
  double factor = 1;
};

// A share over a half is more likely the most that may be used, as NHC has it. So it needs `free=`.
constexpr double kLargestPlainPercent = 50;

constexpr auto kNumberWords = std::to_array<NumberWord>({
    {"count", "", "", "a count", &Rule::count, 0, 1e9},
    {"space", "", "%", "a free share such as 5%", &Rule::percent, 0, 100},
    {"space", "free=", "%", "", &Rule::percent, 0, 100},
    {"space", "inodes=", "", "inodes=COUNT", &Rule::inodes, 0, 1e15},
    {"space", "inodes=", "%", "inodes=5%", &Rule::inode_percent, 0, 100},
    {"rate", "", "gbps gb/s gb/sec gbit gbit/s gbe gb g", "a rate such as 100Gbps", &Rule::gbps, 0, 3200},
    {"rate", "", "mbps mb/s mb/sec mbit mbit/s mb m", "", &Rule::gbps, 0, 3.2e6, 0.001},
    {"lanes", "x", "", "a PCIe width such as x16", &Rule::lanes, 1, 32},
    {"every", "every=", "", "every=SECONDS", &Rule::every_seconds, 1, 86400},
    {"limit", "limit=", "", "limit=SECONDS", &Rule::limit_seconds, 0.1, 3600},
});

// The first name of each kind is the one that we write.
constexpr auto kFileKinds = std::to_array<std::pair<std::string_view, mode_t>>({{"file", S_IFREG},
                                                                                {"dir", S_IFDIR},
                                                                                {"directory", S_IFDIR},
                                                                                {"link", S_IFLNK},
                                                                                {"symlink", S_IFLNK},
                                                                                {"socket", S_IFSOCK},
                                                                                {"fifo", S_IFIFO},
                                                                                {"char", S_IFCHR},
                                                                                {"block", S_IFBLK}});

bool read_size(std::string_view word, Rule& rule) {
  const auto size = resreq::parse_quantity(replace_all(replace_all(lower(word), "free=", ""), "ib", "b"));
  if (!size || size->unit == 0 || size->value < 0) return false;
  rule.size_mb = size->in_mb('M');
  return true;
}

bool read_access(std::string_view word, Rule& rule) {
  rule.allows_read_only |= lower(word) == "ro";
  return lower(word) == "ro" || lower(word) == "rw";
}

// It adds nothing, but a row that needs no other word reads better with it.
bool read_up(std::string_view word, Rule& /*rule*/) {
  return contains(words("up active running"), lower(word));
}

bool read_layer(std::string_view word, Rule& rule) {
  const bool is_ethernet = lower(word) == "ethernet" || lower(word) == "roce";
  rule.wants_ethernet |= is_ethernet;
  return is_ethernet;
}

bool read_file_kind(std::string_view word, Rule& rule) {
  const auto* const kind =
      std::ranges::find(kFileKinds, lower(word), &std::pair<std::string_view, mode_t>::first);
  if (kind != kFileKinds.end()) rule.file_kind = kind->second;
  return kind != kFileKinds.end();
}

bool read_mode(std::string_view word, Rule& rule) {
  if (lower(word).starts_with("mode=")) word.remove_prefix(5);
  if (word.size() == 5 && word.starts_with('0')) word.remove_prefix(1);
  const bool is_mode =
      (word.size() == 3 || word.size() == 4) && word.find_first_not_of("01234567") == std::string_view::npos;
  if (is_mode) rule.mode = word;
  return is_mode;
}

bool read_bare_user(std::string_view word, Rule& rule) {
  const auto in_a_name = [](char c) { return is_name_char(c) || c == '-' || c == '.' || c == '@'; };
  if (word.empty() || word.starts_with('-') || !std::ranges::all_of(word, in_a_name)) return false;
  rule.user = word;
  return true;
}

bool read_user(std::string_view word, Rule& rule) {
  const std::string key = lower(take_until(word, '='));
  return (key == "user" || key == "owner") && read_bare_user(word, rule);
}

struct OtherWord {
  std::string_view kind;
  std::string_view example;
  bool (*read)(std::string_view word, Rule&);
};

constexpr auto kOtherWords = std::to_array<OtherWord>({
    {"size", "a size such as 250GB", read_size},
    {"access", "rw, ro", read_access},
    {"up", "up", read_up},
    {"layer", "ethernet", read_layer},
    {"kind", "file, dir, link, socket, fifo, char, block", read_file_kind},
    {"mode", "permissions such as 1777", read_mode},
    {"user", "user=NAME", read_user},
    {"name", "", read_bare_user},
});

std::optional<double> number_in(const NumberWord& form, std::string_view word) {
  if (!word.starts_with(form.prefix)) return std::nullopt;
  word.remove_prefix(form.prefix.size());
  if (form.suffixes.empty()) return parse_number(word);
  for (const std::string_view suffix : words(form.suffixes)) {
    if (!word.ends_with(suffix)) continue;
    if (const auto number = parse_number(word.substr(0, word.size() - suffix.size()))) return number;
  }
  return std::nullopt;
}

// Returns whether it was a number of one of these kinds.
Result<bool> read_number(const std::vector<std::string_view>& kinds, std::string_view word, Rule& rule) {
  for (const NumberWord& form : kNumberWords) {
    const auto number = contains(kinds, form.kind) ? number_in(form, lower(word)) : std::nullopt;
    if (!number) continue;
    if (number < form.least || number > form.most)
      return fail("{} is not from {:g} to {:g}", quote(word), form.least, form.most);
    if (form.member == &Rule::percent && form.prefix.empty() && number > kLargestPlainPercent)
      return fail(
          "{0} is the share that must be free; write {1:g}% to allow {2:g}% used, or else free={2:g}%",
          quote(word), 100 - *number, *number);
    if (std::exchange(rule.*form.member, *number * form.factor))
      return fail("{} repeats an earlier number; one of the two lacks its unit", quote(word));
    return true;
  }
  return false;
}

Result<> read_word(const Check& check, std::string_view word, Rule& rule) {
  const std::vector<std::string_view> kinds = words(check.expectations);
  if (NW_TRY(read_number(kinds, word, rule))) return Ok{};
  for (const OtherWord& form : kOtherWords) {
    if (contains(kinds, form.kind) && form.read(word, rule)) return Ok{};
  }
  std::vector<std::string_view> examples;
  const auto add_examples = [&](const auto& forms) {
    for (const auto& form : forms) {
      if (contains(kinds, form.kind) && !form.example.empty()) examples.push_back(form.example);
    }
  };
  add_examples(kNumberWords);
  add_examples(kOtherWords);
  examples.emplace_back("warn, ignore");
  return fail("EXPECT has {}, but the check `{}` takes: {}", quote(word), check.name, join(examples, ", "));
}

}  // namespace

Result<> read_expectations(const Check& check, std::string_view text, Rule& rule) {
  // A comma separates words, but 1,000 is no two numbers.
  std::string spaced{text};
  for (std::size_t at = 1; at + 1 < spaced.size(); ++at) {
    if (spaced[at] == ',' && !(is_digit(spaced[at - 1]) && is_digit(spaced[at + 1]))) spaced[at] = ' ';
  }
  const std::vector<std::string_view> all = words(spaced);
  for (std::size_t at = 0; at < all.size(); ++at) {
    // A number may stand apart from its unit, as in (100 Gb/sec).
    const bool may_join = at + 1 < all.size() && parse_number(all[at]) && !is_digit(all[at + 1].front());
    Rule joined = rule;
    if (may_join && !contains(words(check.expectations), "name") &&
        read_word(check, formatted("{}{}", all[at], all[at + 1]), joined)) {
      rule = joined;
      ++at;
    } else {
      NW_TRY(read_word(check, all[at], rule));
    }
  }
  return Ok{};
}

Result<> check_device_pattern(const Rule& rule, std::string_view noun) {
  const auto in_a_pattern = [](char c) {
    return is_name_char(c) || contains(std::string_view{"-./*?[]!^"}, c);
  };
  if (rule.item.starts_with('/') || !std::ranges::all_of(rule.item, in_a_pattern))
    return fail("{} is not one name or pattern of {}s; write a row for each, or use * or [...]",
                quote(rule.item), noun);
  if (contains(words("all any"), lower(rule.item)))
    return fail("no {} is called {}; write - for all", noun, quote(rule.item));
  if (rule.names_one() && rule.count > 1)
    return fail("{} is one {}, but EXPECT counts {:g}", quote(rule.item), noun, rule.count.value_or(0));
  return Ok{};
}

std::string_view name_of_file_kind(mode_t kind) {
  const auto* const found = std::ranges::find(kFileKinds, kind, &std::pair<std::string_view, mode_t>::second);
  return found == kFileKinds.end() ? "anything" : found->first;
}

}  // namespace nodeward::health
