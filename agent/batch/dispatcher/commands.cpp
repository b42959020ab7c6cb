#include "agent/batch/dispatcher/commands.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/filter.hpp"
#include "agent/batch/dispatcher/runs.hpp"
#include "agent/batch/placement/usage.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::size_t kLongestComment = 4096;

// Places the job as it asks, ignoring the hosts' status and load. If that cannot be done, it gives only the
// slots.
Result<placement::Placement> forced_place(const Core& core, placement::Request request,
                                          const std::vector<std::size_t>& hosts) {
  placement::Snapshot trial = core.hosts.live;
  request.choices.assign(trial.hosts.size(), {});
  for (const std::size_t host : hosts) {
    request.choices[host].is_chosen = true;
    trial.hosts[host].status = placement::HostStatus::ok;
    trial.hosts[host].free = trial.hosts[host].slots;
  }
  request.requirement.select.reset();
  request.is_exclusive = false;
  if (auto where = place(trial, request)) return std::move(*where);
  // Without GPUs of its own, it would use those of other jobs.
  if (const auto usage = placement::ResourceUse::of(trial, request, 0); usage && usage->gpus_for(1) > 0)
    return fail("it needs GPUs, and does not fit on those hosts now");
  placement::Placement where;
  const auto slots = static_cast<std::size_t>(request.min_slots);
  for (std::size_t at = 0; at < std::min(slots, hosts.size()); ++at)
    where.shares.push_back({hosts[at], static_cast<int>((slots + hosts.size() - 1 - at) / hosts.size())});
  return where;
}

// A plain open lifts the plain close, and -i lifts that one lock. Returns the locks that remain.
std::vector<std::string> apply_gate(std::vector<protocol::Close>& closes, const protocol::Close& close,
                                    bool is_closing) {
  std::erase_if(closes, [&](const protocol::Close& old) {
    return old.lock == close.lock || (!is_closing && close.lock == "all");
  });
  if (is_closing) closes.push_back(close);
  std::vector<std::string> others;
  for (const protocol::Close& each : closes)
    others.push_back(each.lock.empty() ? "a plain close" : "lock " + each.lock);
  return others;
}

Result<protocol::Outcomes> set_host_gates(Core& core, const std::string& names, const protocol::Close& close,
                                          bool closes) {
  protocol::Outcomes outcomes;
  for (const std::size_t host : NW_TRY(hosts_named(core, names))) {
    const std::string& name = core.hosts.names()[host];
    const std::vector<std::string> left = apply_gate(core.hosts.record(host).closes, close, closes);
    core.change_host(host);
    core.record({false, name, closes, close});
    const std::string but = closes || left.empty() ? "" : " : host remains closed due to " + join(left, ", ");
    outcomes.lines.emplace_back(true,
                                formatted("{} <{}> ...... done{}", closes ? "Close" : "Open", name, but));
  }
  return outcomes;
}

Result<protocol::Outcomes> set_queue_gates(Core& core, const std::string& names, const protocol::Close& close,
                                           bool closes) {
  const std::vector<std::string_view> wanted = words(names);
  for (const std::string_view name : wanted) {
    if (name != "all" && core.cluster.find_queue(name) == nullptr)
      return fail("{}: No such queue", printable(name));
  }
  protocol::Outcomes outcomes;
  for (const config::Queue& queue : core.cluster.queues) {
    const bool is_default = wanted.empty() && queue.name == core.cluster.parameters.default_queue;
    if (!is_default && !contains(wanted, queue.name) && !contains(wanted, "all")) continue;
    std::erase_if(core.cluster_record.queue_closes, [&](const auto& old) { return old.first == queue.name; });
    if (closes) core.cluster_record.queue_closes.emplace_back(queue.name, close);
    core.changed.cluster_record = true;
    core.record({true, queue.name, closes, close});
    outcomes.lines.emplace_back(true,
                                formatted("Queue <{}> is {}", queue.name, closes ? "closed" : "opened"));
  }
  return outcomes;
}

}  // namespace

Result<> check_administrator(const Core& core, const protocol::Caller& caller) {
  if (core.is_administrator(caller.account)) return Ok{};
  return fail("User permission denied");
}

Result<protocol::Outcomes> force_job(Core& core, const protocol::Caller& caller,
                                     const protocol::ForceJob& request) {
  NW_TRY(check_administrator(core, caller));
  const std::string subject = formatted("Job <{}>", to_string(request.id));
  const Job* const job = core.jobs.find(request.id);
  if (job == nullptr) return fail("{}: No matching job found", subject);
  if (job->state != Job::State::pending)
    return fail("{}: Job has already {}", subject, job->is_finished() ? "finished" : "started");
  const protocol::Submission& submission = core.submission_of(job->id);
  const std::vector<std::size_t> hosts = NW_TRY(hosts_named(core, request.hosts));
  if (hosts.empty()) return fail("{}: no host was named", subject);
  for (const std::size_t host : hosts) {
    const HostEntry& entry = core.hosts[host];
    if (!entry.is_up || !entry.record.facts)
      return fail("{}: host {} is unavailable", subject, entry.record.name);
    if (entry.record.facts->only_user.value_or(submission.owner.account.uid) != submission.owner.account.uid)
      return fail("{}: host {} runs only another user's jobs", subject, entry.record.name);
  }
  const placement::Request asked = NW_TRY(request_of(core, submission));
  const placement::Placement where = NW_TRY(forced_place(core, asked, hosts).within(subject));
  core.change(job->id, formatted("Forced to run by administrator <{}>.", caller.account.name), [](Job&) {});
  start_job(core, job->id, where, to_string(asked.requirement));
  return protocol::Outcomes{{{true, subject + " is being forced to run."}}};
}

Result<protocol::Outcomes> set_gate(Core& core, const protocol::Caller& caller,
                                    const protocol::SetGate& request) {
  NW_TRY(check_administrator(core, caller));
  if (request.comment.size() + request.lock.size() > kLongestComment)
    return fail("The comment is longer than {} bytes", kLongestComment);
  if (request.closes && request.lock == "all")
    return fail("`all` cannot name a lock: `hopen -i all` lifts every one");
  const protocol::Close close{request.lock, request.comment, caller.account.name, core.now.time};
  if (request.is_queue) return set_queue_gates(core, request.names, close, request.closes);
  return set_host_gates(core, request.names.empty() ? caller.host : request.names, close, request.closes);
}

Result<protocol::Start> permit_task(const Core& core, const protocol::Caller& caller,
                                    const protocol::TaskName& task, bool starts_it) {
  const std::string subject = formatted("Job <{}>", to_string(task.job));
  const Job* const job = core.jobs.find(task.job);
  if (job == nullptr) return fail("{}: No matching job found", subject);
  // An administrator is refused too, because the task would run as the job's owner.
  if (core.submission_of(job->id).owner.account.uid != caller.account.uid)
    return fail("{}: User permission denied", subject);
  if (job->state != Job::State::started) return fail("{}: Job is not running", subject);
  const auto host = core.hosts.find(task.host);
  if (!host || !core.hosts[*host].jobs_here.contains(job->id))
    return fail("{}: {} is not one of the job's hosts", subject, printable(task.host));
  if (!starts_it) return protocol::Start{.control = control_of(*job)};
  protocol::Start start =
      start_message(core, *job, *core.hosts[*host].jobs_here.at(job->id).share, protocol::Start::Role::task);
  start.task = task.number;
  return start;
}

}  // namespace nodeward::dispatcher
