#include "agent/batch/runner/runs.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/batch/runner/cgroup.hpp"
#include "agent/batch/runner/process_tree.hpp"
#include "agent/batch/runner/scope.hpp"

namespace nodeward::node {
namespace {

using Role = wire::Start::Role;
using Wish = wire::Control::Wish;

constexpr Duration kBetweenTries = std::chrono::milliseconds{500};
constexpr std::size_t kMostTasksOfAJob = 4096;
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

Runs::Runs(Spool spool, Premises premises, rlim_t descriptor_limit, Listener listener)
    : spool_(std::move(spool)),
      premises_(std::move(premises)),
      descriptor_limit_(descriptor_limit),
      listener_(std::move(listener)),
      retry_(wire::Source::timer([this] { spawn_waiting(); })) {
  if (const Result<> opened = open_nursery(); !opened) listener_.warn(opened.error().message);
  for (const RunKey& key : spool_.list()) {
    Run& run = runs_[key];
    const Result<Assignment> assignment = spool_.read_assignment(key);
    if (assignment) run.spooled_output = assignment->spooled_output;
    if (Fd shepherd = reach_shepherd(spool_, key)) {
      watch(key, run, std::move(shepherd));
    } else if (!assignment || !learn_end(key, run)) {
      release(key);  // it never began, so the dispatcher may send it again
    }
  }
  if (!runs_.empty()) listener_.inform(formatted("adopted {} of the last daemon's runs", runs_.size()));
}

Result<> Runs::open_nursery() {
  if (nursery_) return Ok{};
  nursery_ = NW_TRY(Nursery::start(spool_, descriptor_limit_));
  const std::string unit = premises_.only_user ? formatted("nodeward-jobs-{:x}.scope",
                                                           std::hash<std::string>{}(spool_.directory()))
                                               : "nodeward-jobs.scope";
  const Result<std::string> scope = enter_scope(unit, nursery_->pid());
  premises_.cgroups = scope ? *scope : "";
  const std::string confinement = scope ? "jobs get cgroups in " + unit
                                        : formatted(
                                              "jobs get no cgroups, as {}: a subreaper tracks them, masks "
                                              "bind them, and -M is checked once a second",
                                              scope.error().message);
  if (std::exchange(confinement_, confinement) != confinement) listener_.inform(confinement);
  return Ok{};
}

void Runs::start(wire::Start start) {
  const RunKey key{start.control.run, start.role, start.task};
  const auto [entry, is_new] = runs_.try_emplace(key);
  Run& run = entry->second;
  if (!is_new) return order(key, run, start.control.wish, {});
  if (const uid_t user = start.submission.owner.account.uid; premises_.only_user.value_or(user) != user) {
    run.end = {.reason = formatted("host {} runs only the jobs of uid {}", start.host,
                                   premises_.only_user.value_or(0)),
               .time = wire::time_now()};
    return announce(key, run);
  }
  run.wish = start.control.wish;
  run.unwritten = std::move(start);
  if (!spawn(key, run)) retry_.set_delay(kBetweenTries);
  if (!run.spooled_output.empty()) announce(key, run);
}

Result<> Runs::write_files(const RunKey& key, Run& run) const {
  if (!run.unwritten) return Ok{};
  const JobSetup setup = set_up(*run.unwritten, spool_, premises_);
  const wire::Account& owner = setup.assignment.start.submission.owner.account;
  // This goes first, so that a restarted daemon finds whatever else there is to remove.
  NW_TRY(spool_.write(key, setup.assignment));
  for (const auto& [path, text] : setup.files) {
    const Fd file = NW_TRY(write_file(path, text, 0500));
    if (owner.uid != ::geteuid() && ::fchown(file.get(), owner.uid, owner.gid) != 0)
      return fail_errno("{}", path);
  }
  for (const char* suffix : {".out", ".err"}) {
    if (key.role == Role::task) NW_TRY(write_file(spool_.run_path(key, suffix), "", 0600));
  }
  run.spooled_output = setup.assignment.spooled_output;
  run.unwritten.reset();
  return Ok{};
}

// A run that cannot start for now, on a full disk say, waits and is not lost.
Result<> Runs::spawn(const RunKey& key, Run& run) {
  const auto attempt = [&]() -> Result<> {
    NW_TRY(open_nursery());
    NW_TRY(write_files(key, run));
    watch(key, run, NW_TRY(nursery_->spawn(spool_, key)));
    if (run.wish != Wish::run) order(key, run, run.wish, {});
    return Ok{};
  };
  Result<> outcome = attempt();
  const int code = outcome ? 0 : outcome.error().code;
  if (nursery_ && (code == EPIPE || code == ECONNRESET)) {
    ::waitpid(nursery_->pid(), nullptr, 0);  // only its exit closes the socket
    nursery_.reset();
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
  run.watch = wire::Source::watch(run.shepherd.get(), 0, [this, key] { on_shepherd_gone(key); });
}

// False if its shepherd never began it.
bool Runs::learn_end(const RunKey& key, Run& run) const {
  const Result<Progress> progress = spool_.read_progress(key);
  if (progress && progress->shepherd == 0) return false;
  if (progress) std::tie(run.usage, run.end) = std::tie(progress->usage, progress->end);
  if (run.end) return true;

  const Result<Assignment> assignment = spool_.read_assignment(key);
  const bool is_this_boot = assignment && progress && assignment->boot_id == premises_.boot_id;
  if (is_this_boot && !assignment->cgroup.empty()) kill_cgroup(assignment->cgroup);
  if (is_this_boot)
    kill_session(run.usage.pid, progress->job_start_ticks, assignment->start.submission.owner.account.uid);
  run.end = {.reason = is_this_boot ? "TERM_UNKNOWN: job lost when its shepherd was killed"
                                    : "TERM_HOST_LOST: job lost when its host was rebooted",
             .was_lost = true,
             .time = wire::time_now()};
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

// On the job's first host, the job's own end will tell.
bool Runs::is_loss_of_another_host(const RunKey& key, const Run& run) const {
  return run.end && run.end->was_lost && !runs_.contains({key.run});
}

void Runs::announce(const RunKey& key, const Run& run) const {
  if (key.role == Role::job || is_loss_of_another_host(key, run))
    listener_.on_report({key.run, run.usage, run.end, run.spooled_output});
}

std::vector<RunKey> Runs::keys_of(const wire::RunId& run) const {
  std::vector<RunKey> keys;
  for (auto at = runs_.lower_bound({run}); at != runs_.end() && at->first.run == run; ++at)
    keys.push_back(at->first);
  return keys;
}

void Runs::control(const wire::Control& control) {
  for (const RunKey& key : keys_of(control.run)) {
    if (key.role != Role::holder) order(key, runs_.at(key), control.wish, control.signals);
  }
}

void Runs::order(const RunKey& key, Run& run, Wish wish, const std::vector<int>& signals) {
  if (run.end) return;
  run.wish = wish;
  if (!run.shepherd && wish >= Wish::terminate) {
    run.end = {.was_told_to_end = true, .time = wire::time_now()};
    return announce(key, run);
  }
  std::string bytes(1, static_cast<char>(kFirstWishByte + static_cast<int>(wish)));
  for (const int signal : signals) {
    if (signal > 0 && signal < NSIG) bytes += static_cast<char>(signal);
  }
  // If the shepherd has just gone, the loop is about to say so.
  if (run.shepherd) static_cast<void>(write_all(run.shepherd.get(), bytes));
}

void Runs::release(const wire::RunId& run) {
  for (const RunKey& key : keys_of(run)) release(key);
}

void Runs::release(const RunKey& key) {
  Run& run = runs_.at(key);
  run.is_released = true;
  if (run.shepherd) return order(key, run, Wish::kill, {});
  if (!premises_.cgroups.empty()) ::rmdir(formatted("{}/job.{}", premises_.cgroups, key.name()).c_str());
  spool_.remove(key);
  runs_.erase(key);
}

std::vector<wire::RunReport> Runs::reports() const {
  std::vector<wire::RunReport> reports;
  std::optional<ProcessTree> tree;
  for (const auto& [key, run] : runs_) {
    wire::RunReport report{key.run, run.usage, key.role == Role::job ? run.end : std::nullopt,
                           run.spooled_output};
    if (run.end && key.role != Role::job) report.usage = {};
    if (const Progress progress = run.shepherd ? spool_.read_progress(key).value_or({}) : Progress{};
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

Result<> Runs::start_task(wire::Start start) {
  if (keys_of(start.control.run).size() > kMostTasksOfAJob)
    return fail("a job may have at most {} tasks on a host at once", kMostTasksOfAJob);
  this->start(std::move(start));
  return Ok{};
}

Result<wire::TaskOutput> Runs::read_task(const wire::RunId& run, const wire::ReadTask& request) {
  const RunKey key{run, Role::task, request.task.number};
  const auto found = runs_.find(key);
  wire::TaskOutput read;
  if (request.releases && found != runs_.end()) release(key);
  if (request.releases) return read;
  if (request.interrupts && found != runs_.end()) order(key, found->second, Wish::terminate, {});
  if (found == runs_.end()) return fail("the task was lost");
  read.output = piece_of(spool_.run_path(key, ".out"), request.output_offset);
  read.errors = piece_of(spool_.run_path(key, ".err"), request.errors_offset);
  const std::optional<wire::RunEnd>& end = found->second.end;
  if (!end || !read.output.empty() || !read.errors.empty()) return read;
  if (!end->exit_code) return fail("{}", end->reason.empty() ? "the task was not started" : end->reason);
  read.exit_code = end->exit_code;
  return read;
}

}  // namespace nodeward::node
