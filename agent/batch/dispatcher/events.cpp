#include "agent/batch/dispatcher/events.hpp"

#include "agent/batch/dispatcher/runs.hpp"
#include "agent/batch/dispatcher/views.hpp"

namespace nodeward::dispatcher {
namespace {

void send_welcome(Core& core, std::size_t host, bool restarts_elims) {
  protocol::Welcome welcome{.restarts_elims = restarts_elims,

                            .cluster_name = core.cluster.name,
                            .parameters = parameter_views(core.cluster)};
  for (const std::size_t at : core.hosts[host].settings.measured) {
    const config::Resource& resource = core.cluster.resources[at];
    welcome.measured.push_back(view_of(resource));
    if (resource.interval && (!welcome.interval || resource.interval < welcome.interval))
      welcome.interval = resource.interval;
  }
  core.outbox.push_back({core.hosts.names()[host], std::move(welcome)});
}

void lose_share(Core& core, const Job& job, const std::string& host, std::string_view how,
                bool may_still_run = false) {
  const std::string reason = formatted("TERM_HOST_LOST: job lost when host {} {}", host, how);
  if (host == job.shares.front().host)
    return finish_job(
        core, job.id,
        {.reason = reason, .was_lost = true, .time = core.now.time, .may_still_run = may_still_run});
  if (job.ending) return;
  core.change(job.id, "", [&](Job& edited) { edited.ending = {.reason = reason, .is_loss = true}; });
  send_control(core, job.id);
}

bool is_same_boot(const std::string& incarnation, const std::string& other) {
  return incarnation.substr(0, incarnation.find(' ')) == other.substr(0, other.find(' '));
}

// An agent that cannot read a run's file does not know whether the host has been rebooted since. We do.
void drop_doubts_of_earlier_boots(const HostEntry& host, protocol::Hello& hello) {
  std::erase_if(hello.load.runs, [&](const protocol::RunReport& report) {
    const auto found = host.jobs_here.find(report.run.job);
    return report.end && report.end->may_still_run && found != host.jobs_here.end() &&
           found->second.job->started == report.run.started &&
           !is_same_boot(found->second.share->incarnation, hello.facts.incarnation());
  });
}

// It runs to its end. Any host may hold a part of it.
void on_forgotten_run(Core& core, const protocol::RunReport& report) {
  // A new job with its id could write to its files.
  if (report.run.job.number > core.cluster_record.last_job_number) {
    core.cluster_record.last_job_number = report.run.job.number;
    core.changed.cluster_record = true;
  }
  for (std::size_t host = 0; host < core.hosts.size() && report.end; ++host) {
    if (core.hosts[host].is_up)
      core.outbox.push_back({core.hosts.names()[host], protocol::Release{report.run}});
  }
}

// When the first of the windows that are in use changes.
std::optional<Time> next_window_change(const Core& core) {
  std::optional<int> minimum;
  const auto consider = [&](const config::Window& window) {
    const auto minutes = window.minutes_to_change(core.now.week_minute);
    if (minutes && (!minimum || minutes < minimum)) minimum = minutes;
  };
  for (const config::Queue& queue : core.cluster.queues) consider(queue.dispatch_window);
  for (std::size_t host = 0; host < core.hosts.size(); ++host)
    consider(core.hosts[host].settings.dispatch_window);
  if (!minimum) return std::nullopt;
  // Never more than an hour ahead, because summer time may begin or end meanwhile.
  return std::chrono::floor<std::chrono::minutes>(core.now.time) +
         std::chrono::minutes{std::min(*minimum, 60)};
}

}  // namespace

std::string on_host_joined(Core& core, protocol::Hello hello) {
  if (!core.hosts.find(hello.host)) {
    core.hosts.add({.name = hello.host});
    core.hosts.rearrange();
    core.next_window = core.now.time;
  }
  const std::size_t host = core.hosts.find(hello.host).value_or(0);
  std::string name = core.hosts.names()[host];
  const std::string incarnation = hello.facts.incarnation();
  drop_doubts_of_earlier_boots(core.hosts[host], hello);
  std::set<protocol::RunId> present;
  for (const protocol::RunReport& report : hello.load.runs) present.insert(report.run);
  core.hosts.set_facts(host, std::move(hello.facts));
  send_welcome(core, host, false);
  on_load(core, name, std::move(hello.load));
  core.change_host(host);

  // Starts are repeated in their first order, or a later one would put an earlier one in doubt.
  std::vector<JobOnHost> jobs_here;
  for (const auto& [id, on_host] : core.hosts[host].jobs_here) jobs_here.push_back(on_host);
  std::ranges::stable_sort(jobs_here, {}, [](const JobOnHost& each) { return each.job->start_serial; });
  for (const JobOnHost& on_host : jobs_here) {
    const Job& job = *on_host.job;
    const JobId id = job.id;
    const bool is_present = present.contains({id, job.started});
    const bool is_forgotten = !is_present && job.usage.pid != 0 && name == job.shares.front().host;
    if (on_host.share->incarnation != incarnation || is_forgotten) {
      lose_share(core, job, name, "was rebooted, or lost its agent's directory",
                 is_same_boot(on_host.share->incarnation, incarnation));
      continue;
    }
    if (!job.history.empty() && job.history.back().status == protocol::JobStatus::out_of_reach)
      core.change(id, formatted("Host <{}> is in reach again.", name), [](Job&) {});
    // The Start may never have reached the agent. The agent acts on it only if it has proof of that.
    if (!is_present) send_start(core, job, *on_host.share, true);
    send_control(core, id);
  }
  return name;
}

void on_host_lost(Core& core, const std::string& host) {
  const auto found = core.hosts.find(host);
  if (!found) return;
  core.hosts.set_load(*found, std::nullopt);
  for (const auto& [id, on_host] : std::map{core.hosts[*found].jobs_here})
    core.change(id, formatted("Host <{}> is out of reach.", host), [](Job&) {});
  core.may_fit_now = true;  // slots may have been held back for a job that needed it
}

void on_load(Core& core, const std::string& host, protocol::Load load) {
  const auto found = core.hosts.find(host);
  if (!found) return;
  const std::vector<protocol::RunReport> runs = load.runs;
  core.hosts.set_load(*found, std::move(load));
  core.may_fit_now = true;
  for (const protocol::RunReport& report : runs) on_run_report(core, host, report);
}

void on_run_report(Core& core, const std::string& host, const protocol::RunReport& report) {
  const Job* const job = core.jobs.find(report.run.job);
  const bool is_known = job != nullptr && job->started == report.run.started;
  if (!is_known && report.run.started < core.cluster_record.complete_since)
    return on_forgotten_run(core, report);
  if (!is_known || job->state != Job::State::started) {
    core.outbox.push_back({host, protocol::Release{report.run}});
    return;
  }
  if (job->shares.front().host != host) {
    core.usage_on_other_hosts[job->id][host] = report.usage;
    if (report.end && report.end->was_lost) lose_share(core, *job, host, "was shut down");
    return;
  }
  // New usage figures are not worth a write to disk, so the job is not marked as changed.
  core.jobs.change(job->id, [&](Job& edited) {
    const std::optional<double> earlier_peak = edited.usage.peak_memory_mb;
    edited.usage = report.usage;
    edited.usage.add({.peak_memory_mb = earlier_peak});
    if (const auto others = core.usage_on_other_hosts.find(edited.id);
        others != core.usage_on_other_hosts.end()) {
      for (auto [other, usage] : others->second) {
        if (report.end)
          usage = {.cpu_seconds = usage.cpu_seconds,
                   .peak_memory_mb = usage.peak_memory_mb};  // nothing is in use now
        edited.usage.add(usage);
      }
    }
    edited.spooled_output = report.spooled_output;
  });
  if (report.end) finish_job(core, job->id, *report.end);
}

void on_reconfigured(Core& core, config::Cluster cluster, bool restarts_elims) {
  core.cluster = std::move(cluster);
  for (std::string& name : core.hosts.drop_unknown_hosts())
    core.changed.dropped_hosts.push_back(std::move(name));
  core.hosts.rearrange();
  core.next_window = core.now.time;
  core.may_fit_now = true;
  for (std::size_t host = 0; host < core.hosts.size(); ++host) {
    if (core.hosts[host].is_up) send_welcome(core, host, restarts_elims);
  }
}

void on_time_passed(Core& core, const HasTime& has_time) {
  const Time now = core.now.time;
  std::ranges::copy(core.jobs.clean(now - core.cluster.parameters.clean_period, has_time),
                    std::back_inserter(core.cleaned_jobs));
  const bool window_changes = core.next_window && *core.next_window <= now;
  if (!window_changes && (core.alarms.empty() || *core.alarms.begin() > now)) return;
  core.alarms.erase(core.alarms.begin(), core.alarms.upper_bound(now));
  if (window_changes) core.next_window = next_window_change(core);
  core.hosts.recount_all();
  core.may_fit_now = true;
}

std::optional<Time> next_alarm(const Core& core) {
  std::optional<Time> cleaning = core.jobs.oldest_finish();
  // A second late, so that jobs which ended together are cleaned together.
  if (cleaning) *cleaning += core.cluster.parameters.clean_period + std::chrono::seconds{1};
  std::optional<Time> first = core.alarms.empty() ? std::nullopt : std::optional{*core.alarms.begin()};
  for (const std::optional<Time>& time : {cleaning, core.jobs.next_begin(), core.next_window}) {
    if (time && (!first || time < first)) first = time;
  }
  return first;
}

}  // namespace nodeward::dispatcher
