#include "agent/lsf/settings/site_hosts.hpp"

#include <set>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::settings {
namespace {

bool has_match(std::string_view word, const HostGroups& groups, const syntax::HostFinder& known) {
  syntax::HostBudget budget;
  const Result<syntax::SharedHostSet> set = syntax::HostSet::parse(word, groups.sets, budget);
  return !set || !known.members(**set).empty();
}

// node01 for node1, if only the first is a host.
std::string find_padded(const std::string& name, const syntax::HostFinder& known) {
  std::string padded = name;
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  if (digits == name.size() || has_match(name, {}, known)) return "";
  for (int zeros = 1; zeros <= 4; ++zeros) {
    if (has_match(padded.insert(digits, "0"), {}, known)) return padded;
  }
  return "";
}

}  // namespace

HostGroups HostGroups::of(const syntax::Document& lsb_hosts) {
  HostGroups groups;
  const auto define = [&](const std::string& name, const std::string& members) {
    syntax::HostBudget budget;
    if (const auto set = syntax::HostSet::parse(members, groups.sets, budget))
      groups.sets[lower(name)] = *set;
  };
  for (const syntax::Row& row : syntax::rows_of(lsb_hosts, "HostGroup"))
    define(row["GROUP_NAME"], row["GROUP_MEMBER"]);
  const std::vector<syntax::Row> rows = syntax::rows_of(lsb_hosts, "ComputeUnit");
  std::set<std::string> types;
  for (const syntax::Row& row : rows)
    types.insert(groups.units.emplace_back(Unit{row["NAME"], row["TYPE"]}).type);
  // A rack may stand above its enclosures in the file, so each level needs a pass.
  for (std::size_t pass = 0; pass < std::min<std::size_t>(types.size(), 8); ++pass) {
    for (const syntax::Row& row : rows) define(row["NAME"], row["MEMBER"]);
  }
  return groups;
}

std::vector<std::string> listed_hosts(const syntax::SiteFiles& files) {
  const auto path = files.cluster_file(syntax::read_documents({files.lsf_shared().value_or("")}));
  std::vector<std::string> hosts;
  for (const syntax::Row& row : syntax::rows_of(syntax::read_documents({path.value_or("")}), "Host"))
    std::ranges::move(syntax::expand_ranges(row["HOSTNAME"], syntax::kMaxNamesInList).value_or({}),
                      std::back_inserter(hosts));
  return hosts;
}

std::string find_unmatched_word(std::string_view list, const HostGroups& groups,
                                const syntax::HostFinder& known) {
  for (std::string_view word : words(list)) {
    if (word.starts_with('~')) word.remove_prefix(1);
    if (lower(word) == "default") continue;
    const std::vector<std::string> names = syntax::expand_ranges(word, syntax::kMaxNamesInList).value_or({});
    for (const std::string& name : std::span{names}.first(std::min<std::size_t>(names.size(), 1))) {
      if (const std::string padded = find_padded(name, known); !padded.empty())
        return formatted("{} misses the host {}; write the leading zeros", quote(word), printable(padded));
    }
    if (!has_match(word, groups, known)) return formatted("{} matches no host or host group", quote(word));
  }
  return "";
}

}  // namespace nodeward::settings
