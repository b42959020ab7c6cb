#include "agent/batch/runner/runs.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/batch/runner/cgroup.hpp"
#include "agent/batch/runner/process_tree.hpp"
#include "agent/batch/runner/scope.hpp"

namespace nodeward::runner {
namespace {

using Role = protocol::Start::Role;
using DesiredState = protocol::Control::DesiredState;

constexpr Duration kBetweenTries = std::chrono::milliseconds{500};
constexpr std::size_t kMaxTasksOfAJob = 4096;
constexpr std::size_t kLargestPieceBytes = std::size_t{256} * 1024;

// What lies before `offset` has been delivered, and gives its space back.
std::string piece_of(const std::string& path, std::uint64_t offset) {
  const Fd file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  const auto at = static_cast<off_t>(offset);
  if (at > 0) ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, at);
  std::string piece(kLargestPieceBytes, '\0');
  piece.resize(
      static_cast<std::size_t>(std::max<ssize_t>(0, ::pread(file.get(), piece.data(), piece.size(), at))));
  return piece;
}

}  // namespace

Runs::Runs(Spool spool, HostJobSettings host_settings, rlim_t descriptor_limit, Listener listener)
    : spool_(std::move(spool)),
      host_settings_(std::move(host_settings)),
      descriptor_limit_(descriptor_limit),
      listener_(std::move(listener)),
      retry_(net::Source::timer([this] { spawn_waiting(); })) {
  if (const Result<> opened = start_fork_server(); !opened) listener_.warn(opened.error().message);
  for (const RunKey& key : spool_.list()) {
    Run& run = runs_[key];
    const Result<RunSpec> run_spec = spool_.read_spec(key);
    if (run_spec) run.spooled_output = run_spec->spooled_output;
    if (Fd shepherd = reach_shepherd(spool_, key)) {
      watch(key, run, std::move(shepherd));
    } else if (!run_spec || !learn_end(key, run)) {
      release(key);  // it never began, so the dispatcher may send it again
    }
  }
  if (!runs_.empty()) listener_.inform(formatted("adopted {} of the last daemon's runs", runs_.size()));
}

Result<> Runs::start_fork_server() {
  if (fork_server_) return Ok{};
  fork_server_ = NW_TRY(ForkServer::start(spool_, descriptor_limit_));
  const std::string unit = host_settings_.only_user ? formatted("nodeward-jobs-{:x}.scope",
                                                                std::hash<std::string>{}(spool_.directory()))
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
  run.desired_state = start.control.desired_state;
  run.unwritten = std::move(start);
  if (!spawn(key, run)) retry_.set_delay(kBetweenTries);
  if (!run.spooled_output.empty()) announce(key, run);
}

Result<> Runs::write_files(const RunKey& key, Run& run) const {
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
  for (const char* suffix : {".out", ".err"}) {
    if (key.role == Role::task) NW_TRY(write_file(spool_.run_path(key, suffix), "", 0600));
  }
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
  for (auto& [key, run] : runs_) {
    if (!run.shepherd && !run.end && !spawn(key, run)) return retry_.set_delay(kBetweenTries);
  }
}

void Runs::watch(const RunKey& key, Run& run, Fd shepherd) {
  run.shepherd = std::move(shepherd);
  run.watch = net::Source::watch(run.shepherd.get(), 0, [this, key] { on_shepherd_gone(key); });
}

// Returns false if the shepherd never started the job.
bool Runs::learn_end(const RunKey& key, Run& run) const {
  const Result<RunProgress> progress = spool_.read_progress(key);
  if (progress && progress->shepherd == 0) return false;
  if (progress) std::tie(run.usage, run.end) = std::tie(progress->usage, progress->end);
  if (run.end) return true;

  const Result<RunSpec> run_spec = spool_.read_spec(key);
  const bool is_this_boot = run_spec && progress && run_spec->boot_id == host_settings_.boot_id;
  if (is_this_boot && !run_spec->cgroup.empty()) kill_cgroup(run_spec->cgroup);
  if (is_this_boot)
    kill_session(run.usage.pid, progress->job_start_ticks, run_spec->start.submission.owner.account.uid);
  run.end = {.reason = is_this_boot ? "TERM_UNKNOWN: job lost when its shepherd was killed"
                                    : "TERM_HOST_LOST: job lost when its host was rebooted",
             .was_lost = true,
             .time = protocol::time_now()};
  return true;
}

void Runs::on_shepherd_gone(const RunKey& key) {
  Run& run = runs_.at(key);
  run.watch = {};
  run.shepherd = {};
  const bool has_ended = learn_end(key, run);
  if (run.is_released) return release(key);
  if (has_ended) announce(key, run);
  if (!has_ended) retry_.set_delay(kBetweenTries);
}

// On the job's first host a lost task is not reported, because the job's own end is.
bool Runs::is_loss_of_another_host(const RunKey& key, const Run& run) const {
  return run.end && run.end->was_lost && !runs_.contains({key.run});
}

void Runs::announce(const RunKey& key, const Run& run) const {
  if (key.role == Role::job || is_loss_of_another_host(key, run))
    listener_.on_report({key.run, run.usage, run.end, run.spooled_output});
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
  if (run.end) return;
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

std::vector<protocol::RunReport> Runs::reports() const {
  std::vector<protocol::RunReport> reports;
  std::optional<ProcessTree> tree;
  for (const auto& [key, run] : runs_) {
    protocol::RunReport report{key.run, run.usage, key.role == Role::job ? run.end : std::nullopt,
                               run.spooled_output};
    if (run.end && key.role != Role::job) report.usage = {};
    if (const RunProgress progress = run.shepherd ? spool_.read_progress(key).value_or({}) : RunProgress{};
        progress.shepherd > 0) {
      if (!tree) tree.emplace();
      report.usage = {.pid = progress.usage.pid,
                      .memory_mb = tree->memory_mb_below(progress.shepherd, false)};
    }
    if (reports.empty() || reports.back().run != key.run) {
      reports.push_back(std::move(report));
    } else if (report.usage.memory_mb) {
      reports.back().usage.memory_mb = reports.back().usage.memory_mb.value_or(0) + *report.usage.memory_mb;
    }
  }
  return reports;
}

Result<> Runs::start_task(protocol::Start start) {
  if (keys_of(start.control.run).size() > kMaxTasksOfAJob)
    return fail("a job may have at most {} tasks on a host at once", kMaxTasksOfAJob);
  this->start(std::move(start));
  return Ok{};
}

Result<protocol::TaskOutput> Runs::read_task(const protocol::RunId& run, const protocol::ReadTask& request) {
  const RunKey key{run, Role::task, request.task.number};
  const auto found = runs_.find(key);
  protocol::TaskOutput read;
  if (request.releases && found != runs_.end()) release(key);
  if (request.releases) return read;
  if (request.interrupts && found != runs_.end()) order(key, found->second, DesiredState::terminate, {});
  if (found == runs_.end()) return fail("the task was lost");
  read.output = piece_of(spool_.run_path(key, ".out"), request.output_offset);
  read.errors = piece_of(spool_.run_path(key, ".err"), request.errors_offset);
  const std::optional<protocol::RunEnd>& end = found->second.end;
  if (!end || !read.output.empty() || !read.errors.empty()) return read;
  if (!end->exit_code) return fail("{}", end->reason.empty() ? "the task was not started" : end->reason);
  read.exit_code = end->exit_code;
  return read;
}

}  // namespace nodeward::runner
