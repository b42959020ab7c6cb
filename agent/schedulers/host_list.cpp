#include "agent/schedulers/host_list.hpp"

#include <map>
#include <set>

#include "agent/base/text.hpp"
#include "agent/syntax/host_pattern.hpp"

namespace nodeward::schedulers {
namespace {

constexpr std::size_t kMostHosts = 100'000;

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
  explicit HostFinder(std::span<const std::string> known)
      : known_(known), exact_(known.begin(), known.end()) {}

  [[nodiscard]] Result<std::vector<std::string>> find(std::string_view pattern) const {
    std::vector<std::string> found;
    for (const std::string& name : NW_TRY(syntax::expand_ranges(pattern, kMostHosts))) {
      const std::size_t before = found.size();
      if (exact_.contains(name)) found.push_back(name);
      for (const std::string& host : found.size() > before ? known_.first(0) : known_) {
        if (NW_TRY(syntax::host_list_includes(name, host))) found.push_back(host);
      }
      if (found.size() == before) return fail("the scheduler has no host {}", quote(name));
    }
    return found;
  }

 private:
  std::span<const std::string> known_;
  std::set<std::string> exact_;
};

}  // namespace

Result<std::vector<std::string>> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  const std::string text = with_blanks_for_commas(list);
  for (const std::string_view word : words(text))
    std::ranges::move(NW_TRY(syntax::expand_ranges(word, kMostHosts)), std::back_inserter(hosts));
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

}  // namespace nodeward::schedulers
