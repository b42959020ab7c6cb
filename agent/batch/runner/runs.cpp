#include "agent/batch/runner/runs.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/batch/runner/scope.hpp"
#include "agent/batch/runner/task_output.hpp"

namespace nodeward::runner {
namespace {

using Role = protocol::Start::Role;
using DesiredState = protocol::Control::DesiredState;

constexpr Duration kBetweenTries = std::chrono::milliseconds{500};

}  // namespace

Runs::Runs(Spool spool, HostJobSettings host_settings, rlim_t descriptor_limit, Listener listener)
    : spool_(std::move(spool)),
      host_settings_(std::move(host_settings)),
      descriptor_limit_(descriptor_limit),
      listener_(std::move(listener)),
      retry_(node::Source::timer([this] { spawn_waiting(); })) {
  if (const Result<> opened = start_fork_server(); !opened) listener_.warn(opened.error().message);
}

Result<> Runs::start_fork_server() {
  if (fork_server_) return Ok{};
  fork_server_ = NW_TRY(ForkServer::start(spool_, descriptor_limit_));
  const std::string unit = host_settings_.only_user
                               ? formatted("nodeward-jobs-{:x}.scope", stable_hash(spool_.directory()))
                               : "nodeward-jobs.scope";
  const Result<std::string> scope = enter_scope(unit, fork_server_->pid());
  host_settings_.cgroups = scope ? *scope : "";
  const std::string confinement = scope ? "jobs get cgroups in " + unit
                                        : formatted(
                                              "jobs get no cgroups, as {}: a subreaper tracks them, masks "
                                              "bind them, and -M is checked once a second",
                                              scope.error().message);
  if (std::exchange(confinement_, confinement) != confinement) listener_.inform(confinement);
  return Ok{};
}

void Runs::start(protocol::Start start) {
  const RunKey key{start.control.run, start.role, start.task};
  const auto [entry, is_new] = runs_.try_emplace(key);
  Run& run = entry->second;
  if (!is_new) return order(key, run, start.control.desired_state, {});
  if (const uid_t user = start.submission.owner.account.uid;
      host_settings_.only_user.value_or(user) != user) {
    run.end = {.reason = formatted("host {} runs only the jobs of uid {}", start.host,
                                   host_settings_.only_user.value_or(0)),
               .time = protocol::time_now()};
    return announce(key, run);
  }
  if (!has_surely_not_begun(key, start)) {
    end_in_doubt(key, run, "its files in the spool are gone, and it may have begun");
    return announce(key, run);
  }
  run.payload_bytes = start.role == Role::task ? protocol::encode(start.payload).size() : 0;
  run.desired_state = start.control.desired_state;
  run.unwritten = std::move(start);
  if (!spawn(key, run)) retry_.set_delay(kBetweenTries);
  if (!run.spooled_output.empty()) announce(key, run);
}

Result<> Runs::write_files(const RunKey& key, Run& run) {
  if (!run.unwritten) return Ok{};
  const JobSetup setup = set_up(*run.unwritten, spool_, host_settings_);
  const protocol::Account& owner = setup.run_spec.start.submission.owner.account;
  // The spec is written first, so that a restarted daemon finds the run and can remove its other files.
  NW_TRY(spool_.write(key, setup.run_spec));
  for (const auto& [path, text] : setup.files) {
    const Fd file = NW_TRY(write_file(path, text, 0500));
    if (owner.uid != ::geteuid() && ::fchown(file.get(), owner.uid, owner.gid) != 0)
      return fail_errno("{}", path);
  }
  if (key.role == Role::task) NW_TRY(make_task_files(spool_, key, keys_of(key.run).size()));
  if (const std::int64_t serial = run.unwritten->serial; highest_serial_ && serial > highest_serial_->value())
    NW_TRY(highest_serial_->set(serial));
  run.spooled_output = setup.run_spec.spooled_output;
  run.unwritten.reset();
  return Ok{};
}

// A run that cannot start for now, on a full disk say, waits and is not lost.
Result<> Runs::spawn(const RunKey& key, Run& run) {
  const auto attempt = [&]() -> Result<> {
    NW_TRY(start_fork_server());
    NW_TRY(write_files(key, run));
    watch(key, run, NW_TRY(fork_server_->spawn(spool_, key)));
    if (run.desired_state != DesiredState::run) order(key, run, run.desired_state, {});
    return Ok{};
  };
  Result<> outcome = attempt();
  const int code = outcome ? 0 : outcome.error().code;
  if (fork_server_ && (code == EPIPE || code == ECONNRESET)) {
    ::waitpid(fork_server_->pid(), nullptr, 0);  // only its exit closes the socket
    fork_server_.reset();
  }
  const std::string problem = outcome || code == EAGAIN ? "" : std::strerror(code);
  if (std::exchange(last_problem_, problem) != problem && !problem.empty())
    listener_.warn(formatted("job {} waits to start: {}", to_string(key.run.job), outcome.error().message));
  return outcome;
}

void Runs::spawn_waiting() {
  std::vector<RunKey> unread;
  for (const auto& [key, run] : runs_) {
    if (run.is_end_unread) unread.push_back(key);
  }
  for (const RunKey& key : unread) on_shepherd_gone(key);
  for (auto& [key, run] : runs_) {
    if (!run.shepherd && !run.end && !run.is_end_unread && !spawn(key, run))
      return retry_.set_delay(kBetweenTries);
  }
}

void Runs::watch(const RunKey& key, Run& run, Fd shepherd) {
  run.shepherd = std::move(shepherd);
  run.watch = node::Source::watch(run.shepherd.get(), 0, [this, key] { on_shepherd_gone(key); });
}

void Runs::on_shepherd_gone(const RunKey& key) {
  Run& run = runs_.at(key);
  run.watch = {};
  run.shepherd = {};
  run.is_end_unread = !learn_end(key, run);
  if (run.is_released) return release(key);
  if (run.end) announce(key, run);
  if (!run.end) retry_.set_delay(kBetweenTries);
}

// On the job's first host a lost task is not reported, because the job's own end is.
bool Runs::is_loss_of_another_host(const RunKey& key, const Run& run) const {
  return run.end && run.end->was_lost && !runs_.contains({key.run});
}

void Runs::announce(const RunKey& key, const Run& run) const {
  if (key.role != Role::job && runs_.contains({key.run})) return;
  protocol::RunReport report = report_of(key.run);
  if (is_loss_of_another_host(key, run)) report.end = run.end;
  listener_.on_report(report);
}

std::vector<RunKey> Runs::keys_of(const protocol::RunId& run) const {
  std::vector<RunKey> keys;
  for (auto at = runs_.lower_bound({run}); at != runs_.end() && at->first.run == run; ++at)
    keys.push_back(at->first);
  return keys;
}

void Runs::control(const protocol::Control& control) {
  for (const RunKey& key : keys_of(control.run)) {
    if (key.role != Role::holder) order(key, runs_.at(key), control.desired_state, control.signals);
  }
}

void Runs::order(const RunKey& key, Run& run, DesiredState desired_state, const std::vector<int>& signals) {
  if (run.end || run.is_end_unread) return;
  run.desired_state = desired_state;
  if (!run.shepherd && desired_state >= DesiredState::terminate) {
    run.end = {.was_told_to_end = true, .time = protocol::time_now()};
    return announce(key, run);
  }
  std::string bytes(1, static_cast<char>(kFirstStateByte + static_cast<int>(desired_state)));
  for (const int signal : signals) {
    if (signal > 0 && signal < NSIG) bytes += static_cast<char>(signal);
  }
  // A failed write means that the shepherd has just ended, which the event loop is about to report.
  if (run.shepherd) static_cast<void>(write_all(run.shepherd.get(), bytes));
}

void Runs::release(const protocol::RunId& run) {
  for (const RunKey& key : keys_of(run)) release(key);
  released_tasks_.erase(run);
}

void Runs::release(const RunKey& key) {
  Run& run = runs_.at(key);
  run.is_released = true;
  if (run.shepherd) return order(key, run, DesiredState::kill, {});
  if (!host_settings_.cgroups.empty())
    ::rmdir(formatted("{}/job.{}", host_settings_.cgroups, key.name()).c_str());
  spool_.remove(key);
  runs_.erase(key);
}

// For the job and all its tasks on this host. Each shepherd keeps its own figures in its run's file.
protocol::RunReport Runs::report_of(const protocol::RunId& id) const {
  protocol::RunReport report{.run = id};
  if (released_tasks_.contains(id)) report.usage = released_tasks_.at(id);
  const bool job_has_ended = runs_.contains({id}) && runs_.at({id}).end;
  for (const RunKey& key : keys_of(id)) {
    const Run& run = runs_.at(key);
    protocol::Usage usage = run.shepherd ? spool_.read_progress(key).value_or({}).usage : run.usage;
    // Once a run has ended, its figure is its peak.
    if (key.role != Role::job && (run.end || job_has_ended)) usage.memory_mb = usage.swap_mb = std::nullopt;
    report.usage.add(usage);
    if (key.role == Role::job)
      std::tie(report.usage.pid, report.end, report.spooled_output) =
          std::tie(usage.pid, run.end, run.spooled_output);
  }
  return report;
}

std::vector<protocol::RunReport> Runs::reports() const {
  std::vector<protocol::RunReport> reports;
  for (const auto& [key, run] : runs_) {
    if (reports.empty() || reports.back().run != key.run) reports.push_back(report_of(key.run));
  }
  return reports;
}

}  // namespace nodeward::runner
