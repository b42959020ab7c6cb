#include "agent/lsf/syntax/host_set.hpp"

#include <numeric>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::syntax {
namespace {

constexpr std::size_t kMaxNestedSets = 4096;

bool matches_wildcard(const HostName& pattern, const HostName& host) {
  if (matches_glob(pattern.full, host.full)) return true;
  if (host.brief != host.full) return matches_glob(pattern.full, host.brief);
  // "*.a.org" without its domain would match every host.
  return pattern.brief != pattern.full && pattern.brief != "*" && matches_glob(pattern.brief, host.full);
}

}  // namespace

HostName::HostName(std::string_view name) : full(lower(name)), brief(full.substr(0, full.find('.'))) {}

std::optional<std::size_t> HostIndex::find(const HostName& host) const {
  auto found = values_.lower_bound(host.full);
  if (found != values_.end() && found->first == host.full) return found->second;
  if (host.brief.size() != host.full.size()) {
    found = values_.find(host.brief);
    return found != values_.end() ? std::optional{found->second} : std::nullopt;
  }
  // Only "name-..." sorts between "name" and "name.domain".
  for (; found != values_.end() && found->first.starts_with(host.full); ++found) {
    const char next = found->first[host.full.size()];
    if (next == '.') return found->second;
    if (next != '-') break;
  }
  return std::nullopt;
}

std::vector<std::string> HostIndex::names() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) names.push_back(name);
  return names;
}

Result<> HostSet::Side::add(std::string_view word, const NamedHostSets& named, HostBudget& budget) {
  if (word.empty()) return fail("expected a host name");
  for (const std::string& text : NW_TRY(expand_names(word, budget))) {
    HostName name{text};
    if (name.full == "all") {
      is_all = true;
    } else if (const auto found = named.find(name.full); found != named.end()) {
      if (!found->second) return fail("it must be defined above the row that uses it");
      sets.push_back(found->second);
    } else if (!has_wildcard(text)) {
      names.set(name, 0);
    } else if (budget.wildcards == 0) {
      return fail("too many wildcards");
    } else {
      --budget.wildcards;
      wildcards.push_back(std::move(name));
    }
  }
  return Ok{};
}

bool HostSet::Side::has(const HostName& host) const {
  return is_all || names.find(host) ||
         std::ranges::any_of(wildcards, [&](const HostName& each) { return matches_wildcard(each, host); }) ||
         std::ranges::any_of(sets, [&](const SharedHostSet& each) { return each->has(host); });
}

Result<SharedHostSet> HostSet::parse(std::string_view list, const NamedHostSets& named, HostBudget& budget) {
  auto set = std::make_shared<HostSet>();
  const std::vector<std::string_view> all_words = words(list);
  bool only_excludes = !all_words.empty();
  for (const std::string_view word : all_words) {
    const bool excludes = word.starts_with('~');
    Side& side = excludes ? set->excluded_ : set->included_;
    NW_TRY(side.add(word.substr(excludes ? 1 : 0), named, budget).within(quote(word)));
    only_excludes &= excludes;
  }
  set->included_.is_all |= only_excludes;
  for (const Side* side : {&set->included_, &set->excluded_}) {
    for (const SharedHostSet& inner : side->sets) set->visits_ += inner->visits_;
  }
  if (set->visits_ > kMaxNestedSets) return fail("more than {} groups or units inside", kMaxNestedSets);
  return SharedHostSet{std::move(set)};
}

SharedHostSet HostSet::of_names(std::span<const std::string> names) {
  auto set = std::make_shared<HostSet>();
  for (const std::string& name : names) set->included_.names.set(HostName{name}, 0);
  return set;
}

bool HostSet::has(const HostName& host) const { return included_.has(host) && !excluded_.has(host); }

bool HostSet::is_open_ended() const {
  return included_.is_all || !included_.wildcards.empty() ||
         std::ranges::any_of(included_.sets, &HostSet::is_open_ended);
}

std::vector<std::string> HostSet::named_hosts() const {
  std::vector<std::string> names = included_.names.names();
  for (const SharedHostSet& inner : included_.sets)
    std::ranges::move(inner->named_hosts(), std::back_inserter(names));
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::erase_if(names, [&](const std::string& name) { return excluded_.has(HostName{name}); });
  return names;
}

HostFinder::HostFinder(std::span<const std::string> known) : hosts_(known.begin(), known.end()) {
  by_brief_name_.reserve(hosts_.size());
  for (std::size_t at = 0; at < hosts_.size(); ++at) by_brief_name_.emplace(hosts_[at].brief, at);
}

bool HostFinder::has_exactly(const std::string& name) const {
  const auto [first, last] = by_brief_name_.equal_range(HostName{name}.brief);
  return std::any_of(first, last, [&](const auto& each) { return hosts_[each.second].full == name; });
}

std::vector<std::size_t> HostFinder::members(const HostSet& set) const {
  std::vector<std::size_t> found;
  if (set.is_open_ended()) {
    found.resize(hosts_.size());
    std::iota(found.begin(), found.end(), 0);
  } else {
    std::set<std::string> brief_names;
    set.collect_brief_names(brief_names);
    for (const std::string& name : brief_names) {
      const auto [first, last] = by_brief_name_.equal_range(name);
      std::transform(first, last, std::back_inserter(found), [](const auto& each) { return each.second; });
    }
    std::ranges::sort(found);
  }
  std::erase_if(found, [&](std::size_t at) { return !set.has(hosts_[at]); });
  return found;
}

void HostSet::collect_brief_names(std::set<std::string>& names) const {
  for (const std::string& name : included_.names.names()) names.insert(HostName{name}.brief);
  for (const SharedHostSet& inner : included_.sets) inner->collect_brief_names(names);
}

std::optional<HostPartition::Clash> HostPartition::add(const SharedHostSet& set, std::size_t part,
                                                       std::span<const std::string> known) {
  std::vector<std::string> candidates = set->named_hosts();
  if (set->is_open_ended()) {
    std::ranges::move(named_.names(), std::back_inserter(candidates));
    candidates.insert(candidates.end(), known.begin(), known.end());
    open_ended_.emplace_back(set, part);
  }
  for (const std::string& name : candidates) {
    const HostName host{name};
    if (!set->has(host)) continue;
    if (const std::size_t holder = find(host).value_or(part); holder != part) return Clash{name, holder};
    named_.set(host, part);
  }
  return std::nullopt;
}

std::optional<std::size_t> HostPartition::find(const HostName& host) const {
  if (const auto part = named_.find(host)) return part;
  for (const auto& [set, part] : open_ended_) {
    if (set->has(host)) return part;
  }
  return std::nullopt;
}

Result<bool> host_list_includes(std::string_view list, std::string_view host, const NamedHostSets& groups) {
  constexpr std::size_t kMaxNames = 1'000'000;
  HostBudget budget{
      .names = kMaxNames, .wildcards = kMaxNames, .names_in_one_word = kMaxNames, .only_for_host = host};
  NamedHostSets named{{"default", NW_TRY(HostSet::parse("all", {}, budget))}};
  for (const std::string_view word : words(list)) {
    const std::string stem = lower(word.substr(0, word.find('[')).substr(word.starts_with('~') ? 1 : 0));
    for (auto group = groups.lower_bound(stem); group != groups.end() && group->first.starts_with(stem);
         ++group) {
      named.insert(*group);
      budget.only_for_host.reset();  // rack[1-4] has no name that is like this host's
    }
  }
  return NW_TRY(HostSet::parse(trim(list).empty() ? "all" : list, named, budget))->has(HostName{host});
}

Result<std::vector<std::string>> expand_names(std::string_view word, HostBudget& budget) {
  std::vector<std::string> names =
      NW_TRY(expand_ranges(word, budget.names_in_one_word, budget.only_for_host));
  if (names.size() > budget.names) return fail("too many host names in all");
  budget.names -= names.size();
  return names;
}

bool has_wildcard(std::string_view word) { return word.find_first_of("*?") != std::string_view::npos; }

}  // namespace nodeward::syntax
