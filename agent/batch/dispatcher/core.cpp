#include "agent/batch/dispatcher/core.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::size_t kLongestHistory = 100;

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
  for (Job& job : saved.jobs) by_number[job.id.number].push_back(std::move(job));
  for (protocol::Submission& submission : saved.submissions) {
    std::vector<Job> its = std::move(by_number[submission.number]);
    jobs.add(std::move(submission), std::move(its), now.time);
  }
  for (const JobId& id : std::set{jobs.started()}) change(id, "", [](Job&) {});
  mark_saved();
}

void Core::change(const JobId& id, std::string event, const std::function<void(Job&)>& edit) {
  jobs.change(id, now.time, [&](Job& job) {
    if (job.state == Job::State::started) hosts.move_out(job);
    edit(job);
    if (job.history.size() >= kLongestHistory) job.history.erase(job.history.begin() + 1);
    if (!event.empty()) job.history.push_back({now.time, std::move(event), status_of(job)});
    if (job.state != Job::State::started) return;
    hosts.move_in(job, submission_of(id).spec);
    for (const protocol::Hold& hold : job.holds) {
      if (hold.duration) alarms.insert(job.started + *hold.duration);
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
  Records records{
      .events = changed.events, .cleaned_jobs = changed.cleaned_jobs, .dropped_hosts = changed.dropped_hosts};
  if (changed.cluster_record) records.cluster_record = cluster_record;
  for (const JobId& id : changed.jobs) {
    if (const Job* job = jobs.find(id)) records.jobs.push_back(*job);
  }
  for (const std::string& name : changed.hosts) {
    if (const auto host = hosts.find(name)) records.hosts.push_back(hosts[*host].record);
  }
  return records;
}

void Core::mark_saved() { changed = {}; }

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
