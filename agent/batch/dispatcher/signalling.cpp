#include "agent/batch/dispatcher/signalling.hpp"

#include <csignal>

#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/runs.hpp"

namespace nodeward::dispatcher {
namespace {

using Action = protocol::SignalJobs::Action;

constexpr std::size_t kMaxUnsentSignals = 64;

Result<std::string_view> end_job(Core& core, const Job& job, const protocol::SignalJobs& request,
                                 const protocol::Account& by) {
  const bool is_owner = by.uid == core.submission_of(job.id).owner.account.uid;
  const protocol::Ending ending{
      .reason =
          is_owner ? "TERM_OWNER: job killed by owner" : "TERM_ADMIN: job killed by root or an administrator",
      .is_immediate = request.action != Action::terminate || (job.ending && job.ending->is_immediate),
      .counts_as_done = request.counts_as_done};
  core.change(job.id, formatted("Signal <KILL> requested by user or administrator <{}>.", by.name),
              [&](Job& edited) { edited.ending = ending; });
  if (job.state == Job::State::pending || request.action == Action::remove) {
    finish_job(core, job.id, {.was_told_to_end = true, .time = core.now.time});
  } else {
    send_control(core, job.id);
  }
  return std::string_view{request.action == Action::signal ? "signaled" : "terminated"};
}

// Returns the word that completes "Job <N> is being ...".
Result<std::string_view> signal_job(Core& core, const Job& job, const protocol::SignalJobs& request,
                                    const protocol::Account& by) {
  if (by.uid != core.submission_of(job.id).owner.account.uid && !core.is_administrator(by))
    return fail("User permission denied");
  if (job.is_finished()) return fail("Job has already finished");
  const int signal = request.action == Action::signal ? request.signal : 0;
  const bool has_started = job.state == Job::State::started;
  const bool stops =
      request.action == Action::stop || signal == SIGSTOP || (signal == SIGTSTP && !has_started);
  if (stops || request.action == Action::resume || signal == SIGCONT) {
    if (!stops && !job.is_stopped) return fail("Job is not suspended by a user");
    core.change(job.id,
                formatted("{} by user or administrator <{}>.", stops ? "Suspended" : "Resumed", by.name),
                [&](Job& edited) { edited.is_stopped = stops; });
    if (has_started) send_control(core, job.id);
    return std::string_view{stops ? "stopped" : "resumed"};
  }
  if (signal == 0 || signal == SIGKILL || (!has_started && (signal == SIGTERM || signal == SIGINT)))
    return end_job(core, job, request, by);
  if (!has_started) return fail("Job has not started yet");
  if (job.unsent_signals.size() >= kMaxUnsentSignals)
    return fail("Too many signals are waiting for its host");
  core.change(job.id, formatted("Signal <{}> requested by user or administrator <{}>.", signal, by.name),
              [&](Job& edited) { edited.unsent_signals.push_back(signal); });
  send_control(core, job.id);
  return std::string_view{"signaled"};
}

}  // namespace

Result<Signalling> Signalling::start(const Core& core, const protocol::Caller& caller,
                                     protocol::SignalJobs request) {
  if (request.action == Action::signal && (request.signal < 1 || request.signal >= NSIG))
    return fail("Illegal signal value");
  request.only_latest &= request.filter.ids.empty();
  JobScan scan = NW_TRY(JobScan::start(core, caller, request.filter));
  Signalling signalling{std::move(scan), caller, std::move(request)};
  for (const JobId& id : signalling.request_.filter.ids)
    signalling.results_.try_emplace(signalling.results_.end(), id);
  return signalling;
}

// A job that is named several times is acted on once.
void Signalling::signal(Core& core, const Job& job) {
  const JobId id = job.id;
  if (request_.filter.ids.empty()) results_.try_emplace(results_.end(), JobId{id.number});
  const Result<std::string_view> result = signal_job(core, job, request_, caller_.account);
  for (const JobId& name : {id, JobId{id.number}}) {
    const auto found = results_.find(name);
    if (found != results_.end() && !(found->second && *found->second)) found->second = result;
  }
}

std::optional<Result<protocol::Outcomes>> Signalling::advance(Core& core, const HasTime& has_time) {
  const auto visit = [&](const Job& job) {
    if (request_.filter.ids.empty() && job.is_finished()) return true;
    if (request_.only_latest) latest_ = job.id.number;
    if (!request_.only_latest) signal(core, job);
    return true;
  };
  bool is_done = scan_.advance(core, visit, has_time);
  if (is_done && request_.only_latest && latest_ != 0) {
    request_.only_latest = false;
    scan_.restart_at_only(latest_);
    is_done = scan_.advance(core, visit, has_time);
  }
  if (!is_done) {
    // Otherwise the slots that the first steps have freed would start the jobs that later steps are to end.
    const bool may_reach_others = core.is_administrator(caller_.account) &&
                                  (!request_.filter.ids.empty() || !request_.filter.user.empty());
    if (!pause_ && request_.action != Action::resume)
      pause_ = core.paused_users.insert(may_reach_others ? std::nullopt : std::optional{caller_.account.uid});
    return std::nullopt;
  }
  if (pause_) core.paused_users.erase(*pause_);
  core.may_fit_now |= pause_.has_value();
  return outcomes();
}

Result<protocol::Outcomes> Signalling::outcomes() const {
  if (results_.empty()) return fail("No matching job found");
  protocol::Outcomes outcomes;
  const auto add_line = [&](const JobId& id, const std::optional<Result<std::string_view>>& result) {
    const bool has_worked = result && *result;
    outcomes.lines.emplace_back(
        has_worked, has_worked ? formatted("Job <{}> is being {}", to_string(id), **result)
                               : formatted("Job <{}>: {}", to_string(id),
                                           result ? result->error().message : "No matching job found"));
  };
  for (const JobId& id : request_.filter.ids) add_line(id, results_.at(id));
  if (request_.filter.ids.empty()) {
    for (const auto& [id, result] : results_) add_line(id, result);
  }
  return outcomes;
}

}  // namespace nodeward::dispatcher
