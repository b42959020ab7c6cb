#include "agent/batch/dispatcher/core.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::size_t kLongestHistory = 100;
constexpr std::size_t kLongestHistoryPastQuota = 3;

}  // namespace

Core::Core(DispatcherIdentity who, config::Cluster configuration, Records saved, ClockReading start)
    : identity(std::move(who)),
      cluster(std::move(configuration)),
      now(start),
      cluster_record(saved.cluster_record.value_or(ClusterRecord{})),
      gate_events(saved.events.begin(), saved.events.end()),
      next_window(start.time) {
  for (HostRecord& record : saved.hosts) hosts.add(std::move(record));
  hosts.rearrange();
  std::map<std::int64_t, std::vector<Job>> by_number;
  for (Job& job : saved.jobs) {
    last_start_serial = std::max(last_start_serial, job.start_serial);
    by_number[job.id.number].push_back(std::move(job));
  }
  std::map<std::int64_t, std::string> texts;
  for (ConditionRecord& record : saved.conditions) texts[record.id] = std::move(record.text);
  // A condition names only earlier jobs, so it can be made when its first waiter is reached.
  for (protocol::Submission& submission : saved.submissions) {
    std::vector<Job> its = std::move(by_number[submission.number]);
    const std::int64_t condition_id = submission.condition_id;
    if (const auto text = texts.extract(condition_id)) {
      const Result<Condition> condition = parse_condition(text.mapped());
      if (!condition || jobs.conditions.add(condition_id, submission.owner.account.uid, *condition).holds)
        jobs.conditions.ended.push_back(condition_id);
      jobs.conditions.add_waiter(condition_id, {});  // keeps it until all its waiters have been added
    }
    jobs.conditions.add_waiter(condition_id, {submission.number});
    jobs.add(std::move(submission), std::move(its), now.time);
  }
  for (const ConditionRecord& record : saved.conditions) jobs.conditions.remove_waiter(record.id, {});
  for (const auto& [id, text] : texts) jobs.conditions.ended.push_back(id);
  for (const JobId& id : std::set{jobs.started()}) change(id, "", [](Job&) {});
  changed = {};
}

void Core::change(const JobId& id, std::string event, const std::function<void(Job&)>& edit) {
  const bool is_past_quota = !jobs.quota.has_memory_left(submission_of(id).owner.account.uid, 0, room);
  jobs.change(id, [&](Job& job) {
    if (job.state == Job::State::started) hosts.move_out(job);
    edit(job);
    if (!event.empty() && job.history.size() >= (is_past_quota ? kLongestHistoryPastQuota : kLongestHistory))
      job.history.erase(job.history.begin() + 1);
    if (!event.empty()) job.history.push_back({now.time, std::move(event), status_of(job)});
    if (job.state != Job::State::started) return;
    hosts.move_in(job, submission_of(id).spec);
    for (const protocol::Reservation& reservation : job.reservations) {
      if (reservation.duration) alarms.insert(job.started + *reservation.duration);
    }
  });
  changed.jobs.insert(id);
  may_fit_now = true;
}

void Core::change_host(std::size_t host) {
  hosts.recount(host);
  changed.hosts.insert(hosts.names()[host]);
  may_fit_now = true;
}

void Core::record(protocol::GateEvent event) {
  changed.events.push_back(event);
  gate_events.push_back(std::move(event));
  if (gate_events.size() > kGateEventsKept) gate_events.pop_front();
}

Records Core::unsaved() const {
  Records records{.events = changed.events,
                  .conditions = changed.conditions,
                  .dropped_conditions = jobs.conditions.ended,
                  .dropped_hosts = changed.dropped_hosts};
  if (changed.cluster_record) records.cluster_record = cluster_record;
  for (const JobId& id : changed.jobs) {
    if (const Job* job = jobs.find(id)) records.jobs.push_back(*job);
  }
  for (const std::string& name : changed.hosts) {
    if (const auto host = hosts.find(name)) records.hosts.push_back(hosts[*host].record);
  }
  return records;
}

void Core::mark_saved() {
  changed = {};
  jobs.conditions.ended.clear();
}

bool Core::is_administrator(const protocol::Account& account) const {
  return account.uid == 0 || account.uid == identity.owner || contains(cluster.administrators, account.name);
}

int Core::priority_of(const JobId& id) const {
  const config::Queue* const queue = cluster.find_queue(submission_of(id).spec.queue);
  return queue != nullptr ? queue->priority : 0;
}

bool Core::is_up(std::string_view host) const {
  const auto found = hosts.find(host);
  return found && hosts[*found].is_up;
}

protocol::JobStatus Core::status_of(const Job& job) const {
  if (job.state == Job::State::pending)
    return job.is_stopped ? protocol::JobStatus::held : protocol::JobStatus::pending;
  if (job.is_finished())
    return job.state == Job::State::done ? protocol::JobStatus::done : protocol::JobStatus::exited;
  if (!std::ranges::all_of(job.shares, [this](const protocol::Share& share) { return is_up(share.host); }))
    return protocol::JobStatus::out_of_reach;
  return job.is_stopped     ? protocol::JobStatus::stopped
         : job.is_preempted ? protocol::JobStatus::preempted
                            : protocol::JobStatus::running;
}

}  // namespace nodeward::dispatcher
