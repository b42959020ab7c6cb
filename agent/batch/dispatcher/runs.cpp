#include "agent/batch/dispatcher/runs.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

std::string start_event(const std::vector<protocol::Share>& shares) {
  int slots = 0;
  std::vector<std::string> parts;
  for (const protocol::Share& share : shares) {
    slots += share.slots;
    parts.push_back(share.slots == 1 ? formatted("<{}>", share.host)
                                     : formatted("<{}*{}>", share.slots, share.host));
  }
  return slots == 1 ? "Started on " + parts.front()
                    : formatted("Started {} Task(s) on Host(s) {}", slots, join(parts, " "));
}

std::string end_event(const protocol::RunEnd& end, bool is_done, const std::string& reason) {
  if (is_done)
    return end.had_daemons ? formatted("Done successfully. {}", protocol::kDaemonsKilled)
                           : "Done successfully.";
  const std::string code = end.exit_code ? formatted("Exited with exit code {}.", *end.exit_code) : "Exited.";
  return reason.empty() ? code : formatted("{} Completed <exit>; {}.", code, reason);
}

// A job that ended by itself before our signal reached it keeps its own result. But a job that fails after it
// has lost a host has most likely failed because of that.
std::optional<protocol::Ending> ending_of(const Core& core, const Job& job, const protocol::RunEnd& end) {
  if (end.was_told_to_end || end.was_lost) return job.ending;
  if (end.exit_code == 0 || !end.reason.empty()) return std::nullopt;
  if (job.ending) return job.ending->is_loss ? job.ending : std::nullopt;
  for (const protocol::Share& share : job.shares) {
    if (const auto host = core.hosts.find(share.host); host && core.hosts[*host].was_lost)
      return protocol::Ending{
          .reason = formatted("TERM_HOST_LOST: job failed while host {} was out of reach", share.host),
          .is_loss = true};
  }
  return std::nullopt;
}

// Unless the site or the job says that -M is strict, it never kills a job that uses only what it has
// reserved.
void set_memory_limit(const Core& core, const Job& job, protocol::Start& start) {
  std::optional<std::uint64_t>& limit_kb = start.submission.memory_limit_kb;
  const std::optional<bool> kills = start.submission.spec.memory_limit.ends_with('!')
                                        ? true
                                        : core.cluster.parameters.kills_at_memory_limit();
  if (!limit_kb || kills.value_or(false)) return;
  if (kills.has_value()) return limit_kb.swap(start.soft_memory_limit_kb);
  double reserved_mb = 0;
  for (const protocol::Reservation& reservation : job.reservations) {
    if (reservation.host == start.host && reservation.resource == "mem") reserved_mb += reservation.amount;
  }
  limit_kb = std::max(*limit_kb, static_cast<std::uint64_t>(std::min(1024 * reserved_mb, 1e15)));
}

}  // namespace

void start_job(Core& core, const JobId& id, const placement::Placement& place, std::string requirement) {
  std::vector<protocol::Share> shares;
  for (const placement::HostShare& share : place.shares) {
    const HostRecord& host = core.hosts[share.host].record;
    shares.push_back({host.name, share.slots, share.tasks, host.facts ? host.facts->incarnation() : ""});
    for (const std::size_t gpu : share.gpus) shares.back().gpus.push_back(core.hosts[share.host].gpus()[gpu]);
  }
  core.change(id, start_event(shares), [&](Job& job) {
    job.state = Job::State::started;
    job.is_stopped = false;
    // The start time names the run, so it must differ from every earlier run's, even if the clock has been
    // set back.
    job.started = std::max(core.now.time, job.started + Time::duration{1});
    // It begins from the clock, so that it also grows across a restart of the dispatcher.
    job.start_serial = core.last_start_serial =
        std::max(core.last_start_serial + 1, 1000 * core.now.time.time_since_epoch().count());
    job.shares = std::move(shares);
    job.effective_requirement = std::move(requirement);
    for (const placement::ReservedAmount& reservation : place.reservations) {
      job.reservations.push_back({core.hosts.names()[reservation.host],
                                  core.cluster.resources[reservation.resource].name, reservation.amount,
                                  reservation.duration, reservation.decays});
    }
    for (const std::size_t unit : place.exclusive_units)
      job.exclusive_units.push_back(core.cluster.units[unit].name);
  });
  const Job& job = *core.jobs.find(id);
  for (const protocol::Share& share : job.shares) send_start(core, job, share);
}

protocol::Start start_message(const Core& core, const Job& job, const protocol::Share& share,
                              protocol::Start::Role role) {
  const protocol::Submission& submission = core.submission_of(job.id);
  const config::Queue* const queue = core.cluster.find_queue(submission.spec.queue);
  protocol::Start start{
      .control = control_of(job),
      .role = role,
      .host = share.host,
      .submission = submission,
      .shares = role == protocol::Start::Role::holder ? std::vector{share} : job.shares,
      .effective_requirement = job.effective_requirement,
      .starter = queue != nullptr && role == protocol::Start::Role::job ? queue->job_starter : "",
      .terminate_interval = core.cluster.parameters.terminate_interval,
      .serial = role == protocol::Start::Role::job ? job.start_serial : 0};
  set_memory_limit(core, job, start);
  return start;
}

void send_start(Core& core, const Job& job, const protocol::Share& share, bool is_repeated) {
  using Role = protocol::Start::Role;
  const Role role = &share == &job.shares.front() ? Role::job : Role::holder;
  if (role != Role::job && share.tasks.empty()) return;
  protocol::Start start = start_message(core, job, share, role);
  start.is_repeated = is_repeated;
  core.outbox.push_back({share.host, std::move(start)});
}

protocol::Control control_of(const Job& job) {
  using DesiredState = protocol::Control::DesiredState;
  DesiredState desired_state = job.is_stopped || job.is_preempted ? DesiredState::suspend : DesiredState::run;
  if (job.ending) desired_state = job.ending->is_immediate ? DesiredState::kill : DesiredState::terminate;
  return {.run = {job.id, job.started}, .desired_state = desired_state};
}

void send_control(Core& core, const JobId& id) {
  const Job& job = *core.jobs.find(id);
  protocol::Control control = control_of(job);
  if (!job.unsent_signals.empty() && core.is_up(job.shares.front().host))
    core.change(id, "", [&](Job& edited) { control.signals = std::exchange(edited.unsent_signals, {}); });
  for (const protocol::Share& share : job.shares) {
    if (core.is_up(share.host)) core.outbox.push_back({share.host, control});
  }
}

void finish_job(Core& core, const JobId& id, const protocol::RunEnd& end) {
  const Job& before = *core.jobs.find(id);
  const protocol::JobSpec& spec = core.submission_of(id).spec;
  for (const protocol::Share& share : before.shares) {
    if (core.is_up(share.host)) core.outbox.push_back({share.host, protocol::Release{{id, before.started}}});
  }
  core.usage_on_other_hosts.erase(id);
  const std::optional<protocol::Ending> ending = ending_of(core, before, end);
  const std::string reason = ending ? ending->reason : end.reason;
  if ((ending ? ending->is_loss : end.was_lost) && spec.is_rerunnable && !spec.yields && !end.may_still_run) {
    core.change(id, formatted("Requeued: {}.", reason), [](Job& job) {
      job = {.id = job.id,
             .is_stopped = job.is_stopped,
             .started = job.started,
             .history = std::move(job.history)};
    });
    return;
  }
  const bool is_done = ending ? ending->counts_as_done : end.exit_code == 0 && reason.empty();
  core.change(id, end_event(end, is_done, reason), [&](Job& job) {
    job.state = is_done ? Job::State::done : Job::State::exited;
    job.is_stopped = job.is_preempted = false;
    job.finished = std::clamp(end.time, std::min(job.started, core.now.time), core.now.time);
    job.usage.memory_mb = std::max(job.usage.memory_mb, job.usage.peak_memory_mb);
    job.exit_code = end.exit_code;
    job.exit_reason = reason;
    job.reservations.clear();
  });
}

}  // namespace nodeward::dispatcher
