// Host lists, parsed once so that asking about a host is a look-up. Names match in any letter case, and
// either side may lack the domain. Pure.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

inline constexpr std::size_t kMaxNamesInList = 65'536;

struct HostName {
  explicit HostName(std::string_view name);

  std::string full;   // in lower case
  std::string brief;  // without the domain
};

// A number for each of some hosts.
class HostIndex {
 public:
  void set(const HostName& host, std::size_t value) { values_[host.full] = value; }
  [[nodiscard]] std::optional<std::size_t> find(const HostName& host) const;
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::map<std::string, std::size_t> values_;
};

class HostSet;
using SharedHostSet = std::shared_ptr<const HostSet>;
// By name in lower case. Null for a set that the file defines further down.
using NamedHostSets = std::map<std::string, SharedHostSet>;

// What ranges and wildcards may still add, so that a short text cannot ask for endless work.
struct HostBudget {
  std::size_t names = kMaxNamesInList;
  std::size_t wildcards = 512;
  std::size_t names_in_one_word = kMaxNamesInList;
  std::optional<std::string_view> only_for_host;  // if set, the list is right for this host alone
};

class HostSet {
 public:
  // Names, ranges, wildcards, `all`, names in `named`, and any of these after `~`.
  static Result<SharedHostSet> parse(std::string_view list, const NamedHostSets& named, HostBudget& budget);

  // Exactly these names, whatever characters they hold.
  static SharedHostSet of_names(std::span<const std::string> names);

  [[nodiscard]] bool has(const HostName& host) const;
  // Whether it may hold hosts that named_hosts() lacks.
  [[nodiscard]] bool is_open_ended() const;
  [[nodiscard]] std::vector<std::string> named_hosts() const;
  // Adds the names that it includes, without their domains and whether or not it also excludes them.
  void collect_brief_names(std::set<std::string>& names) const;

 private:
  struct Side {
    bool is_all = false;
    HostIndex names;
    std::vector<HostName> wildcards;
    std::vector<SharedHostSet> sets;

    Result<> add(std::string_view word, const NamedHostSets& named, HostBudget& budget);
    [[nodiscard]] bool has(const HostName& host) const;
  };

  Side included_;
  Side excluded_;
  std::size_t visits_ = 1;  // the sets that has() may look at
};

// Finds a set's members among many hosts. Only a set with wildcards is compared with every host.
class HostFinder {
 public:
  explicit HostFinder(std::span<const std::string> known);
  [[nodiscard]] bool has_exactly(const std::string& name) const;
  // Their positions, in order.
  [[nodiscard]] std::vector<std::size_t> members(const HostSet& set) const;

 private:
  std::vector<HostName> hosts_;
  std::unordered_multimap<std::string, std::size_t> by_brief_name_;
};

// Numbered sets of which no two may share a host.
class HostPartition {
 public:
  struct Clash {
    std::string host;
    std::size_t part = 0;
  };

  // Between two open-ended sets, a clash is seen only on a host that is `known` or named.
  std::optional<Clash> add(const SharedHostSet& set, std::size_t part, std::span<const std::string> known);
  [[nodiscard]] std::optional<std::size_t> find(const HostName& host) const;

 private:
  HostIndex named_;
  std::vector<std::pair<SharedHostSet, std::size_t>> open_ended_;
};

// Whether a list in nodeward.conf holds `host`. There, `default` and an empty list mean every host. A
// malformed list is an error whichever host asks.
Result<bool> host_list_includes(std::string_view list, std::string_view host,
                                const NamedHostSets& groups = {});

// The names that a word with ranges stands for. They are taken off `budget`.
Result<std::vector<std::string>> expand_names(std::string_view word, HostBudget& budget);
bool has_wildcard(std::string_view word);

}  // namespace nodeward::syntax
