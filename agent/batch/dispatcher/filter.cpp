#include "agent/batch/dispatcher/filter.hpp"

#include <climits>

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

bool is_wanted(const protocol::JobFilter& filter, const protocol::Caller& caller,
               const protocol::Submission& submission) {
  const auto allows = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  const protocol::Account& owner = submission.owner.account;
  const protocol::JobSpec& spec = submission.spec;
  const bool is_users = filter.user.empty() ? !filter.ids.empty() || owner.uid == caller.account.uid
                                            : filter.user == "all" || filter.user == owner.name;
  // A script with no name is known by its text. Other users must not be able to probe that text with name
  // patterns.
  const bool hides_name = spec.is_script && spec.name.empty() && owner.uid != caller.account.uid;
  return is_users && (filter.name.empty() || !hides_name) && allows(filter.queue, spec.queue) &&
         allows(filter.project, spec.project) &&
         (allows(filter.job_group, spec.job_group) || spec.job_group.starts_with(filter.job_group + "/"));
}

// Only `*` is special: brackets are an array's.
bool has_name(const std::string& wanted, const protocol::JobSpec& spec, const JobId& id) {
  std::string pattern;
  for (const char c : wanted) pattern.append(contains(std::string_view{"[]?\\"}, c) ? "\\" : "").append(1, c);
  return matches_glob(pattern, job_name(spec, id)) || matches_glob(pattern, job_name(spec, {}));
}

}  // namespace

Result<std::vector<std::size_t>> hosts_named(const Core& core, std::string_view list) {
  const auto choices = NW_TRY(
      config::choose_hosts(list.empty() ? "all" : list, core.cluster.rules.named, core.hosts.names(), true));
  std::vector<std::size_t> hosts;
  for (std::size_t host = 0; host < choices.size(); ++host) {
    if (choices[host].is_chosen) hosts.push_back(host);
  }
  return hosts;
}

Result<> for_each_job(const Core& core, const protocol::Caller& caller, const protocol::JobFilter& filter,
                      const JobId& after, const std::function<bool(const Job&)>& visit) {
  const auto is_in_it = [&](const auto& each) { return each.second.submission.spec.queue == filter.queue; };
  if (!filter.queue.empty() && core.cluster.find_queue(filter.queue) == nullptr &&
      std::ranges::none_of(core.jobs.arrays(), is_in_it))
    return fail("{}: No such queue", printable(filter.queue));
  std::set<std::string> hosts;
  if (!filter.hosts.empty()) {
    for (const std::size_t host : NW_TRY(hosts_named(core, filter.hosts)))
      hosts.insert(core.hosts.names()[host]);
  }
  const std::set<JobId> ids{filter.ids.begin(), filter.ids.end()};
  const auto matches = [&](const Job& job, const protocol::JobSpec& spec) {
    const auto is_there = [&](const protocol::Share& share) { return hosts.contains(share.host); };
    return (filter.statuses.empty() || contains(filter.statuses, core.status_of(job))) &&
           (filter.hosts.empty() || std::ranges::any_of(job.shares, is_there)) &&
           (filter.name.empty() || has_name(filter.name, spec, job.id));
  };

  const auto& arrays = core.jobs.arrays();
  // The first job array, numbered `minimum` or higher, that the ids allow.
  const auto next_from = [&](std::int64_t minimum) {
    if (ids.empty()) return arrays.lower_bound(minimum);
    const auto named = std::find_if(ids.lower_bound({minimum, 0}), ids.end(),
                                    [&](const JobId& id) { return arrays.contains(id.number); });
    return named == ids.end() ? arrays.end() : arrays.find(named->number);
  };
  for (auto at = next_from(after.number); at != arrays.end(); at = next_from(at->first + 1)) {
    const std::int64_t number = at->first;
    const JobArray& array = at->second;
    if (!is_wanted(filter, caller, array.submission)) continue;
    const auto offer = [&](const Job* job) {
      return job == nullptr || !matches(*job, array.submission.spec) || visit(*job);
    };
    const int last_seen = number == after.number ? after.index : -1;
    const bool goes_on =
        ids.empty() || ids.contains({number, 0})
            ? std::all_of(array.jobs.upper_bound(last_seen), array.jobs.end(),
                          [&](const auto& each) { return offer(&each.second); })
            : std::all_of(ids.upper_bound({number, last_seen}), ids.upper_bound({number, INT_MAX}),
                          [&](const JobId& id) { return offer(core.jobs.find(id)); });
    if (!goes_on) break;
  }
  return Ok{};
}

}  // namespace nodeward::dispatcher
