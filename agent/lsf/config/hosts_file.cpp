// The Host section of lsb.hosts.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"

namespace nodeward::config {
namespace {

using BatchRow = HostRules::BatchRow;

Result<std::optional<int>> parse_slots(std::string_view text) {
  if (text == "!") return std::optional<int>{};
  if (text.empty()) return std::optional{kUnlimitedSlots};
  const auto slots = parse_integer<int>(text);
  if (slots >= 0 && slots <= kUnlimitedSlots) return slots;
  return fail("expected `!` or a whole number from 0 to {}, found {}", kUnlimitedSlots, quote(text));
}

// Y, N or CPU_LIST="1,3,5-7"
Result<> set_affinity(std::string_view text, BatchRow& row) {
  if (text.empty()) return Ok{};
  if (const Result<bool> is_on = parse_yes_or_no(text)) {
    row.has_affinity = *is_on;
    return Ok{};
  }
  std::string_view rest = text;
  const bool is_list = is_one_of(trim(take_until(rest, '=')), "CPU_LIST");
  std::string list{rest};
  std::erase_if(list, [](char c) { return c == '"' || is_blank(c); });
  if (!is_list || list.empty()) return fail("expected (Y), (N) or (CPU_LIST=\"0-7\"), found {}", quote(text));
  row.cpu_list = NW_TRY(IdSet::parse(list));
  return Ok{};
}

Result<> set_cell(const syntax::Line& line, std::string_view column, std::string_view text, BatchRow& row,
                  Reading& reading) {
  if (is_one_of(column, "AFFINITY")) return set_affinity(text, row);
  if (is_one_of(column, "MXJ")) {
    row.slots = NW_TRY(parse_slots(text));
  } else if (is_one_of(column, "DISPATCH_WINDOW")) {
    row.dispatch_window = NW_TRY(parse_window(text));
  } else if (const auto index = reading.find_load_index(column)) {
    return reading.add_threshold(line, *index, text, row.thresholds);
  }
  return Ok{};
}

class BatchRowReader {
 public:
  explicit BatchRowReader(Reading& reading) : reading_(reading), rules_(reading.cluster.rules) {}

  Result<> read(const syntax::Row& row) {
    BatchRow& batch = rules_.rows.emplace_back();
    for (const auto& [column, text] : row.cells)
      reading_.check(row.line, set_cell(row.line, column, text, batch, reading_).within(printable(column)));
    const std::string list = row["HOST_NAME"];
    if (words(list).size() > 1) return assign_set(list);
    if (!is_kind(lower(list)) &&
        (rules_.named.contains(lower(list)) || !check_plain_name(list) || is_one_of(list, "all")))
      return assign_set(list);
    if (!assign_name(list))
      reading_.warn(row.line.where, formatted("{} has more than one row; the last is used", quote(list)));
    return Ok{};
  }

 private:
  [[nodiscard]] bool is_kind(const std::string& name) const {
    if (rules_.description_of.find(syntax::HostName{name})) return false;
    return name == "default" || name == lower(HostSettings{}.type) || contains(rules_.types, name) ||
           rules_.cpu_factors.contains(name);
  }

  // False if it had a row already.
  bool assign_name(const std::string& name) {
    const std::size_t position = rules_.rows.size() - 1;
    const syntax::HostName host{name};
    if (is_kind(host.full)) return rules_.row_of_kind.insert_or_assign(host.full, position).second;
    const bool is_new = !rules_.row_of_host.find(host);
    rules_.row_of_host.set(host, position);
    list_server(name);
    return is_new;
  }

  Result<> assign_set(std::string_view list) {
    const syntax::SharedHostSet set =
        NW_TRY(syntax::HostSet::parse(list, rules_.named, reading_.budget).within("HOST_NAME"));
    rules_.row_of_set.emplace_back(set, rules_.rows.size() - 1);
    // The set has lost the order and the spelling of the names.
    for (const std::string_view word : words(list)) {
      if (word.starts_with('~') || syntax::has_wildcard(word) || is_one_of(word, "all")) continue;
      for (const std::string& name : NW_TRY(syntax::expand_names(word, reading_.budget))) {
        if (!rules_.named.contains(lower(name)) && set->has(syntax::HostName{name})) list_server(name);
      }
    }
    return Ok{};
  }

  void list_server(const std::string& name) {
    const syntax::HostName host{name};
    if (rules_.description_of.find(host) || listed_.find(host)) return;
    listed_.set(host, 0);
    reading_.cluster.hosts.push_back(name);
  }

  Reading& reading_;
  HostRules& rules_;
  syntax::HostIndex listed_;
};

}  // namespace

void read_lsb_hosts(const syntax::Document& document, Reading& reading) {
  reading.open(document, "Host HostGroup ComputeUnit");
  BatchRowReader reader{reading};
  for (const syntax::Row& row :
       reading.rows(document, "Host", "HOST_NAME MXJ DISPATCH_WINDOW AFFINITY", true))
    reading.check(row.line, reader.read(row));
}

}  // namespace nodeward::config
