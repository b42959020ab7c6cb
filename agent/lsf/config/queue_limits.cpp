// A queue's USERS, RUNLIMIT and RESRSV_LIMIT, and the user groups of lsb.users.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"

namespace nodeward::config {
namespace {

constexpr std::size_t kMaxUserNames = 100'000;

Result<UserList> parse_users(std::string_view text, const std::map<std::string, UserList>& groups) {
  UserList list{.text = join(words(text), " ")};
  for (std::string_view word : words(text)) {
    const bool is_denied = word.starts_with('~');
    if (is_denied) word.remove_prefix(1);
    if (word.ends_with('/')) word.remove_suffix(1);  // LSF's mark for a system group
    std::vector<std::string>& names = is_denied ? list.denied : list.allowed;
    const auto group = groups.find(std::string{word});
    if (group != groups.end()) {
      names.insert(names.end(), group->second.allowed.begin(), group->second.allowed.end());
      if (!is_denied)
        list.denied.insert(list.denied.end(), group->second.denied.begin(), group->second.denied.end());
      list.has_all |= !is_denied && group->second.has_all;
    } else if (word == "all" && !is_denied) {
      list.has_all = true;
    } else {
      names.emplace_back(word);
    }
    if (list.allowed.size() + list.denied.size() > kMaxUserNames)
      return fail("more than {} names", kMaxUserNames);
  }
  return list;
}

// "[default] maximum"
Result<> set_run_limits(std::string_view text, Queue& queue) {
  std::vector<std::chrono::seconds> limits;
  for (std::string_view word : words(text)) {
    // A host after the slash would scale the time by CPU factors. Our limits are always wall-clock time.
    const auto limit = syntax::parse_hours_and_minutes(take_until(word, '/'));
    if (!limit || limit->count() == 0 || limits.size() == 2)
      return fail("expected [default] maximum, each as [hours:]minutes, found {}", quote(text));
    limits.emplace_back(*limit);
  }
  if (limits.front() > limits.back()) return fail("the default is longer than the maximum");
  queue.default_run_limit = limits.front();
  queue.longest_run_limit = limits.back();
  return Ok{};
}

// "[mem=30,100] [swp=,2GB] [licence=5]"
Result<> set_reservation_limits(std::string_view text, Queue& queue) {
  std::vector<ReservationLimit> limits;
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    const Error bad = fail("expected [resource=least,most], found {}", quote(rest));
    if (!rest.starts_with('[') || !contains(rest, ']')) return bad;
    std::string_view range = take_until(rest, ']').substr(1);
    const std::string name{trim(take_until(range, '='))};
    const std::string_view least = contains(range, ',') ? trim(take_until(range, ',')) : "";
    const auto low = resreq::parse_quantity(least.empty() ? "0" : least);
    const auto high = resreq::parse_quantity(trim(range));
    if (!low || (!high && (least.empty() || !trim(range).empty()))) return bad;
    limits.push_back({name, *low, high});
  }
  queue.reservation_limits = std::move(limits);
  return Ok{};
}

}  // namespace

bool UserList::allows(std::string_view user, const std::vector<std::string>& groups) const {
  const auto is_theirs = [&](const std::string& name) { return name == user || contains(groups, name); };
  return text.empty() ||
         ((has_all || std::ranges::any_of(allowed, is_theirs)) && std::ranges::none_of(denied, is_theirs));
}

std::vector<std::pair<std::string, std::string>> limits_of(const Queue& queue) {
  std::vector<std::string> minutes;
  for (const auto& limit : {queue.default_run_limit, queue.longest_run_limit}) {
    if (limit && !contains(minutes, std::to_string(limit->count() / 60)))
      minutes.push_back(std::to_string(limit->count() / 60));
  }
  std::vector<std::string> ranges;
  for (const auto& [resource, least, most] : queue.reservation_limits)
    ranges.push_back(formatted("[{}={},{}]", resource, to_string(least), most ? to_string(*most) : ""));
  return {{"USERS", queue.users.text}, {"RUNLIMIT", join(minutes, " ")}, {"RESRSV_LIMIT", join(ranges, " ")}};
}

void read_lsb_users(const syntax::Document& document, Reading& reading) {
  for (const Error& error : document.mistakes) reading.mistake(error);
  for (const syntax::Section& section : document.sections) {
    if (!equal_ignoring_case(section.name, "UserGroup")) {
      if (section.lines.size() > 1) reading.ignore(section.begin.where, "section " + section.name);
      continue;
    }
    const syntax::Table table = syntax::parse_table(section);
    for (const Error& error : table.mistakes) reading.mistake(error);
    for (const syntax::Row& row : table.rows) {
      if (row["GROUP_MEMBER"] == "!") reading.ignore(row.line.where, "a member list from egroup, `(!)`,");
      const Result<UserList> members = parse_users(row["GROUP_MEMBER"], reading.user_groups);
      reading.check(row.line, members ? Result<>{Ok{}} : members.error());
      if (members) reading.user_groups[std::string{row["GROUP_NAME"]}] = *members;
    }
  }
}

Result<> apply_queue_limit(const Setting& setting, Queue& queue, Reading& reading) {
  if (setting.is("USERS")) {
    queue.users = NW_TRY(parse_users(setting.value, reading.user_groups));
    return Ok{};
  }
  return setting.is("RUNLIMIT") ? set_run_limits(setting.value, queue)
                                : set_reservation_limits(setting.value, queue);
}

}  // namespace nodeward::config
