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
  explicit HostFinder(std::span<const std::string> known) : known_(known) {
    for (const std::string& host : known) by_short_name_[syntax::HostName{host}.brief].push_back(host);
  }

  [[nodiscard]] Result<std::vector<std::string>> find(std::string_view pattern) const {
    std::vector<std::string> found;
    for (const std::string& name : NW_TRY(syntax::expand_ranges(pattern, kMaxHosts))) {
      const std::size_t before = found.size();
      syntax::HostBudget budget;
      const syntax::SharedHostSet set =
          NW_TRY(syntax::HostSet::parse(lower(name) == "default" ? "all" : name, {}, budget));
      for (const std::string& host : candidates_for(name)) {
        if (set->has(syntax::HostName{host})) found.push_back(host);
      }
      if (found.size() == before) return fail("the scheduler has no host {}", quote(name));
    }
    return found;
  }

 private:
  // So that a thousand names are not each tried on a thousand hosts.
  [[nodiscard]] std::span<const std::string> candidates_for(const std::string& name) const {
    const auto alike = by_short_name_.find(syntax::HostName{name}.brief);
    if (alike == by_short_name_.end()) return known_;
    const auto exact = std::ranges::find(alike->second, name);
    return exact != alike->second.end() ? std::span{&*exact, 1} : std::span{alike->second};
  }

  std::span<const std::string> known_;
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

Result<std::vector<std::string>> select_hosts(std::string_view list, std::span<const std::string> known) {
  const HostFinder finder{known};
  std::vector<std::string> chosen;
  std::set<std::string> seen;
  std::set<std::string> excluded;
  const std::string text = with_blanks_for_commas(list);
  for (const std::string_view word : words(text)) {
    const bool excludes = word.starts_with('~');
    for (const std::string& host : NW_TRY(finder.find(word.substr(excludes ? 1 : 0)))) {
      if (excludes) excluded.insert(host);
      if (!excludes && seen.insert(host).second) chosen.push_back(host);
    }
  }
  std::erase_if(chosen, [&](const std::string& host) { return excluded.contains(host); });
  if (chosen.empty()) return fail("the list {} leaves no host", quote(list));
  return chosen;
}

}  // namespace nodeward::backends
