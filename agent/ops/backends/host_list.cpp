#include "agent/ops/backends/host_list.hpp"

#include <map>
#include <set>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/lsf/syntax/host_set.hpp"

namespace nodeward::backends {
namespace {

constexpr std::size_t kMaxHosts = 100'000;

std::string with_blanks_for_commas(std::string_view list) {
  std::string text{list};
  bool is_in_range = false;
  for (char& c : text) {
    if (c == '[' || c == ']') is_in_range = c == '[';
    if (c == ',' && !is_in_range) c = ' ';
  }
  return text;
}

class HostFinder {
 public:
  HostFinder(std::span<const std::string> known, std::function<Result<HostGroups>()> ask_for_groups)
      : known_(known), ask_for_groups_(std::move(ask_for_groups)) {
    for (const std::string& host : known) by_short_name_[syntax::HostName{host}.brief].push_back(host);
  }

  Result<std::vector<std::string>> find(std::string_view pattern, HostGroups& named) {
    std::vector<std::string> found;
    for (const std::string& name : NW_TRY(syntax::expand_ranges(pattern, kMaxHosts))) {
      const std::size_t before = found.size();
      syntax::HostBudget budget;
      const syntax::SharedHostSet set =
          NW_TRY(syntax::HostSet::parse(lower(name) == "default" ? "all" : name, {}, budget));
      for (const std::string& host : candidates_for(name)) {
        if (set->has(syntax::HostName{host})) found.push_back(host);
      }
      if (found.size() > before) continue;
      for (const HostGroup& group : NW_TRY(groups_called(name)))
        std::ranges::copy(named.emplace_back(group).hosts, std::back_inserter(found));
      if (found.size() == before) return fail("the group {} has no host", quote(name));
    }
    return found;
  }

 private:
  Result<HostGroups> groups_called(const std::string& name) {
    if (ask_for_groups_) groups_ = NW_TRY(std::exchange(ask_for_groups_, {})());
    HostGroups found;
    std::vector<std::string_view> names;
    for (const HostGroup& group : groups_) {
      if (matches_glob(lower(name), lower(group.name))) found.push_back(group);
      names.emplace_back(group.name);
    }
    if (!found.empty()) return found;
    const auto meant = likely_meant(name, names);
    return fail("the scheduler has no host {}, nor a group of that name{}", quote(name),
                meant ? formatted("; did you mean {}?", quote(*meant)) : "");
  }

  // So that a thousand names are not each tried on a thousand hosts.
  [[nodiscard]] std::span<const std::string> candidates_for(const std::string& name) const {
    const auto alike = by_short_name_.find(syntax::HostName{name}.brief);
    if (alike == by_short_name_.end()) return known_;
    const auto exact = std::ranges::find(alike->second, name);
    return exact != alike->second.end() ? std::span{&*exact, 1} : std::span{alike->second};
  }

  std::span<const std::string> known_;
  std::function<Result<HostGroups>()> ask_for_groups_;
  HostGroups groups_;
  std::map<std::string, std::vector<std::string>> by_short_name_;
};

}  // namespace

Result<std::vector<std::string>> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  const std::string text = with_blanks_for_commas(list);
  for (const std::string_view word : words(text))
    std::ranges::move(NW_TRY(syntax::expand_ranges(word, kMaxHosts)), std::back_inserter(hosts));
  return hosts;
}

std::string compress_hosts(std::span<const std::string> hosts) {
  constexpr const char* kDigits = "0123456789";
  // By what stands before and after the first label's last number. Numbers sort by their length first.
  std::map<std::pair<std::string, std::string>, std::set<std::pair<std::size_t, std::string>>> families;
  for (const std::string& host : hosts) {
    const std::size_t end = host.substr(0, host.find('.')).find_last_of(kDigits) + 1;
    const std::size_t start = end == 0 ? 0 : host.find_last_not_of(kDigits, end - 1) + 1;
    families[{host.substr(0, end == 0 ? host.size() : start), end == 0 ? "" : host.substr(end)}].emplace(
        end - start, host.substr(start, end - start));
  }
  std::vector<std::string> pieces;
  for (auto& [name, numbers] : families) {
    if (numbers.erase({0, ""}) > 0) pieces.push_back(name.first);
    std::vector<std::string> runs;
    for (auto at = numbers.begin(); at != numbers.end(); ++at) {
      const std::string first = at->second;
      const auto follows = [&](const std::string& next) {
        const auto number = parse_integer<std::uint32_t>(at->second);
        return number && next == formatted("{:0{}}", *number + 1, first.size());
      };
      while (std::next(at) != numbers.end() && follows(std::next(at)->second)) ++at;
      runs.push_back(first == at->second ? first : first + "-" + at->second);
    }
    if (!runs.empty())
      pieces.push_back(name.first + (numbers.size() > 1 ? "[" + join(runs, ",") + "]" : runs.front()) +
                       name.second);
  }
  return join(pieces, ",");
}

Result<Selection> select_hosts(std::string_view list, std::span<const std::string> known,
                               const std::function<Result<HostGroups>()>& ask_for_groups) {
  HostFinder finder{known, ask_for_groups};
  HostGroups named;
  HostGroups left_out;
  std::vector<std::string> chosen;
  std::set<std::string> seen;
  std::set<std::string> excluded;
  const std::string text = with_blanks_for_commas(list);
  for (const std::string_view word : words(text)) {
    const bool excludes = word.starts_with('~');
    for (const std::string& host :
         NW_TRY(finder.find(word.substr(excludes ? 1 : 0), excludes ? left_out : named))) {
      if (excludes) excluded.insert(host);
      if (!excludes && seen.insert(host).second) chosen.push_back(host);
    }
  }
  std::erase_if(chosen, [&](const std::string& host) { return excluded.contains(host); });
  if (chosen.empty()) return fail("the list {} leaves no host", quote(list));
  return Selection{std::move(chosen), std::move(named)};
}

HostGroups racks_among(const HostGroups& all, const Selection& selection) {
  const auto is_rack = [](const HostGroup& group) { return lower(group.unit_type) == "rack"; };
  const auto is_unit = [](const HostGroup& group) { return !group.unit_type.empty(); };
  const bool has_racks = std::ranges::any_of(all, is_rack);
  const bool has_units = std::ranges::any_of(all, is_unit);
  HostGroups kind;
  std::ranges::copy_if(all, std::back_inserter(kind), [&](const HostGroup& group) {
    return has_racks ? is_rack(group) : is_unit(group) == has_units;
  });
  for (HostGroup& group : kind) std::ranges::sort(group.hosts);
  // A group of groups, such as a whole hall, would only slow the rollout.
  HostGroups racks;
  std::ranges::copy_if(kind, std::back_inserter(racks), [&](const HostGroup& group) {
    return std::ranges::none_of(kind, [&](const HostGroup& inner) {
      return !inner.hosts.empty() && inner.hosts.size() < group.hosts.size() &&
             std::ranges::includes(group.hosts, inner.hosts);
    });
  });
  // So would the one group that names the whole rollout.
  for (const HostGroup& group : selection.groups) {
    if (selection.groups.size() > 1 && std::ranges::count(racks, group.name, &HostGroup::name) == 0)
      racks.push_back(group);
  }
  const std::set<std::string> selected{selection.hosts.begin(), selection.hosts.end()};
  for (HostGroup& rack : racks)
    std::erase_if(rack.hosts, [&](const std::string& host) { return !selected.contains(host); });
  std::erase_if(racks, [](const HostGroup& rack) { return rack.hosts.empty(); });
  return racks;
}

}  // namespace nodeward::backends
