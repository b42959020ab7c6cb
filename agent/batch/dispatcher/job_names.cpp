#include "agent/batch/dispatcher/job_names.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

// Comparisons of a pattern with a name, for one dependency. A long name counts as several.
constexpr std::size_t kMaxComparisons = 1'000'000;

std::size_t comparisons_for(std::string_view pattern, std::string_view name) {
  return 1 + (pattern.size() + name.size()) / 64;
}

std::int64_t newest_of(const Jobs& jobs) { return jobs.arrays().empty() ? 0 : jobs.arrays().rbegin()->first; }

// Of "[1-5,9]" or "[*]". Anything else is part of a name, and gives the index 0.
Result<std::vector<int>> indices_in(std::string_view brackets) {
  if (brackets == "[*]") return std::vector{kSameElement};
  const auto ranges =
      brackets.empty() ? std::nullopt : protocol::parse_index_ranges(brackets.substr(1, brackets.size() - 2));
  auto indices = indices_of({.array = ranges.value_or(std::vector<protocol::IndexRange>{})}, kMaxTests);
  if (!indices) return fail("A dependency condition may name at most {} jobs", kMaxTests);
  return std::move(*indices);
}

class NameSearch {
 public:
  NameSearch(const Jobs& jobs, ResolvedDependency& dependency) : jobs_(jobs), dependency_(dependency) {}

  Result<std::vector<JobId>> find(std::string_view word, bool is_quoted) {
    const std::size_t bracket = word.ends_with(']') ? std::min(word.rfind('['), word.size()) : word.size();
    const std::vector<int> indices = NW_TRY(indices_in(word.substr(bracket)));
    const std::string_view base = indices.front() == 0 ? word : word.substr(0, bracket);
    std::vector<JobId> found;
    if (const auto number = parse_integer<std::int64_t>(base); number && !is_quoted) {
      if (exists({*number, indices.front()})) found.push_back({*number, indices.front()});
    } else {
      const std::string& name = dependency_.names.emplace_back(base);
      found = latest_called(name, indices.front());
      if (found.empty() && contains(name, '*')) found = all_that_match(name, indices.front());
    }
    for (const JobId& first : std::vector{found}) {
      for (std::size_t at = 1; at < indices.size() && found.size() <= kMaxTests; ++at) {
        if (!exists(found.emplace_back(JobId{first.number, indices[at]})))
          return fail("{}: No matching job found", to_string(found.back()));
      }
    }
    if (comparisons_ > kMaxComparisons)
      return fail(
          "The dependency's names match against too many jobs; give ids, or more of each name before the "
          "`*`");
    if (found.empty()) return fail("{}: No matching job found", printable(word));
    dependency_.oldest_job = std::min(dependency_.oldest_job, std::ranges::min(found).number);
    return found;
  }

 private:
  [[nodiscard]] bool exists(const JobId& id) const {
    return id.index <= 0 ? jobs_.array(id.number) != nullptr : jobs_.find(id) != nullptr;
  }

  std::vector<JobId> latest_called(std::string_view name, int index) {
    const auto first = jobs_.names().lower_bound({dependency_.owner, name, 0});
    for (auto at = jobs_.names().upper_bound({dependency_.owner, name, INT64_MAX}); at != first;
         ++comparisons_) {
      if (const JobId id{std::get<2>(*--at), index}; exists(id)) return {id};
    }
    return {};
  }

  std::vector<JobId> all_that_match(std::string_view pattern, int index) {
    const std::string_view head = pattern.substr(0, pattern.find('*'));
    std::vector<JobId> found;
    for (auto at = jobs_.names().lower_bound({dependency_.owner, head, 0});
         at != jobs_.names().end() && comparisons_ <= kMaxComparisons && found.size() <= kMaxTests; ++at) {
      const auto& [owner, name, number] = *at;
      if (owner != dependency_.owner || !name.starts_with(head)) break;
      comparisons_ += comparisons_for(pattern, name);
      if (protocol::matches_job_name(pattern, name) && exists({number, index}))
        found.push_back({number, index});
    }
    return found;
  }

  const Jobs& jobs_;
  ResolvedDependency& dependency_;
  std::size_t comparisons_ = 0;
};

}  // namespace

Result<Condition> resolve(const Jobs& jobs, ResolvedDependency& dependency) {
  NameSearch search{jobs, dependency};
  dependency.newest_job = newest_of(jobs);
  return parse_condition(dependency.text,
                         [&](std::string_view word, bool is_quoted) { return search.find(word, is_quoted); });
}

bool is_still_valid(const Jobs& jobs, ResolvedDependency& dependency) {
  std::size_t comparisons = 0;
  for (auto at = jobs.arrays().upper_bound(dependency.newest_job);
       at != jobs.arrays().end() && !dependency.names.empty(); ++at) {
    const protocol::Submission& other = at->second.submission;
    for (const std::string& name : dependency.names) {
      comparisons += comparisons_for(name, other.spec.name);
      if (comparisons > kMaxComparisons / 10 ||
          (other.owner.account.uid == dependency.owner && protocol::matches_job_name(name, other.spec.name)))
        return false;
    }
  }
  dependency.newest_job = newest_of(jobs);
  return true;
}

}  // namespace nodeward::dispatcher
