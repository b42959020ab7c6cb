#include "agent/batch/dispatcher/filter.hpp"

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

bool has_name(const std::string& wanted, const protocol::JobSpec& spec, const JobId& id) {
  return protocol::matches_job_name(wanted, spec.name.empty() ? spec.command : spec.name) ||
         (id.index != 0 && protocol::matches_job_name(wanted, job_name(spec, id)));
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

Result<JobScan> JobScan::start(const Core& core, const protocol::Caller& caller, protocol::JobFilter filter,
                               const JobId& after) {
  if (!filter.queue.empty() && core.cluster.find_queue(filter.queue) == nullptr &&
      !core.jobs.queues().contains(filter.queue))
    return fail("{}: No such queue", printable(filter.queue));
  JobScan scan;
  if (!filter.hosts.empty()) {
    for (const std::size_t host : NW_TRY(hosts_named(core, filter.hosts)))
      scan.hosts_.insert(core.hosts.names()[host]);
  }
  std::ranges::sort(filter.ids);
  scan.caller_ = caller;
  scan.filter_ = std::move(filter);
  scan.last_seen_ = after;
  scan.last_number_ = core.cluster_record.last_job_number;
  return scan;
}

// The first array that the ids allow, from that of the last job on.
const JobArray* JobScan::next_array(const Core& core) const {
  if (filter_.ids.empty()) {
    const auto found = core.jobs.arrays().lower_bound(last_seen_.number);
    return found == core.jobs.arrays().end() || found->first > last_number_ ? nullptr : &found->second;
  }
  for (auto id = std::ranges::lower_bound(filter_.ids, JobId{last_seen_.number}); id != filter_.ids.end();
       ++id) {
    if (const JobArray* const array = core.jobs.array(id->number)) return array;
  }
  return nullptr;
}

const Job* JobScan::next_job(const JobArray& array) const {
  const std::int64_t number = array.submission.number;
  const int after = number == last_seen_.number ? last_seen_.index : -1;
  if (filter_.ids.empty() || std::ranges::binary_search(filter_.ids, JobId{number})) {
    const auto found = array.jobs.upper_bound(after);
    return found == array.jobs.end() ? nullptr : &found->second;
  }
  for (auto id = std::ranges::upper_bound(filter_.ids, JobId{number, after});
       id != filter_.ids.end() && id->number == number; ++id) {
    if (const auto found = array.jobs.find(id->index); found != array.jobs.end()) return &found->second;
  }
  return nullptr;
}

bool JobScan::matches(const Core& core, const Job& job, const protocol::JobSpec& spec) const {
  const auto is_there = [&](const protocol::Share& share) { return hosts_.contains(share.host); };
  return (filter_.statuses.empty() || contains(filter_.statuses, core.status_of(job))) &&
         (filter_.hosts.empty() || std::ranges::any_of(job.shares, is_there)) &&
         (filter_.name.empty() || has_name(filter_.name, spec, job.id));
}

bool JobScan::advance(const Core& core, const std::function<bool(const Job&)>& visit,
                      const HasTime& has_time) {
  while (const JobArray* const array = next_array(core)) {
    const bool is_its_array = is_wanted(filter_, caller_, array->submission);
    while (const Job* const job = is_its_array ? next_job(*array) : nullptr) {
      last_seen_ = job->id;
      if (matches(core, *job, array->submission.spec) && !visit(*job)) return true;
      if (!has_time()) return false;
    }
    last_seen_ = {array->submission.number + 1, -1};
    if (!has_time()) return false;
  }
  return true;
}

}  // namespace nodeward::dispatcher
