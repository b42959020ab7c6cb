#include "agent/batch/runner/shepherd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "agent/base/clock.hpp"
#include "agent/batch/runner/cgroup.hpp"
#include "agent/batch/runner/job_process.hpp"
#include "agent/batch/runner/job_processes.hpp"
#include "agent/batch/runner/job_setup.hpp"
#include "agent/batch/runner/task_input.hpp"
#include "agent/batch/runner/task_output.hpp"

namespace nodeward::runner {
namespace {

using namespace std::chrono_literals;
using DesiredState = protocol::Control::DesiredState;

constexpr TimePoint kNever = TimePoint::max();
constexpr Duration kGraceAfterRunLimit = 10min;
constexpr Duration kBeforeFirstLook = 100ms;
constexpr Duration kBetweenLooks = 1s;
// A killed process that waits for a hung file system runs no more of its own code, but may never end.
constexpr Duration kTimeToDie = 10s;
constexpr Duration kTimeToReport = 30s;
constexpr Duration kTimeToReportAfterAKill = 2s;
constexpr int kCannotStart = 127;
constexpr const char* kMemoryLimitReason = "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit";

// Their CPU seconds, and the peak memory of the largest in MB.
std::pair<double, double> usage_of_ended_children() {
  rusage used{};
  ::getrusage(RUSAGE_CHILDREN, &used);
  return {static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
              static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
          static_cast<double>(used.ru_maxrss) / 1024};
}

class Shepherd {
 public:
  Shepherd(const Spool& spool, const RunKey& key, RunSpec run_spec, Fd control)
      : spool_(spool), key_(key), run_spec_(std::move(run_spec)), control_(std::move(control)) {}

  void run() {
    progress_.shepherd = ::getpid();
    // From here on the job counts as begun, and is never started again.
    if (!spool_.write(key_, progress_)) return;
    const protocol::Time began = protocol::time_now();
    const DesiredState first_state = run_spec_.start.control.desired_state;
    end_.was_told_to_end = first_state >= DesiredState::terminate;
    Result<> started = watch_signals();
    if (started && !end_.was_told_to_end) started = start();
    if (!started) note_failure(started.error().message);
    if (job_ > 0) follow(first_state);
    while ((job_ > 0 || has_background_work() || is_winding_down()) && !is_given_up()) attend();
    clear_up();
    end_.time = protocol::time_now();
    progress_.end = end_;
    await_report(finish_output(run_spec_, progress_, began, spool_, control_.get()));
    while (output_.has_backlog() && !killed_at_ && !end_.was_lost) attend();
    // On a copy-on-write file system even this write may need space, so it is retried.
    for (Result<> saved = fail(""); !(saved = spool_.write(key_, progress_)) && saved.error().code != ENOENT;)
      ::sleep(1);
  }

 private:
  Result<> watch_signals() {
    sigset_t signals;
    ::sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGTERM}) ::sigaddset(&signals, signal);
    ::sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_ = Fd{::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (!signals_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return fail_errno("cannot watch over a job");
    return Ok{};
  }

  Result<> start() {
    const protocol::Submission& submission = run_spec_.start.submission;
    if (!run_spec_.cgroup.empty())
      NW_TRY(make_cgroup(run_spec_.cgroup, tasks_here(run_spec_.start), submission.memory_limit_kb));
    if (key_.role == protocol::Start::Role::task)
      NW_TRY(output_.open(spool_, key_, submission.owner.account.uid));
    if (run_spec_.start.has_input) NW_TRY(input_.open(spool_, key_, submission.owner.account.uid));
    Pipe complaints = NW_TRY(make_pipe());
    Pipe holds_fifo = NW_TRY(make_pipe());
    job_ = ::fork();
    if (job_ < 0) return fail_errno("cannot fork");
    // The child records this too, before it closes the FIFO, because the shepherd may be killed at this
    // moment.
    record_first_process(job_ == 0 ? ::getpid() : job_);
    if (job_ == 0) {
      control_ = {};
      holds_fifo = {};
      output_.attach();
      input_.attach();
      const std::string why = become_job(run_spec_).message.substr(0, PIPE_BUF);
      complain("nodewardd", why);
      static_cast<void>(write_all(complaints.write_end.get(), why));
      ::_exit(kCannotStart);
    }
    // A child that was suspended with the FIFO open would hide the shepherd's death for ever.
    holds_fifo.write_end = {};
    static_cast<void>(read_all(holds_fifo.read_end.get(), 1));
    output_.close_write_ends();
    complaints_ = std::move(complaints.read_end);
    ::fcntl(complaints_.get(), F_SETFL, O_NONBLOCK);
    if (const auto limit = submission.spec.run_limit; limit && key_.role == protocol::Start::Role::job)
      run_limit_at_ = Clock::now() + std::min<std::chrono::seconds>(*limit, std::chrono::years{100});
    next_look_at_ = Clock::now() + kBeforeFirstLook;
    return Ok{};
  }

  void record_first_process(pid_t pid) {
    progress_.usage.pid = pid;
    progress_.job_start_ticks =
        collectors::process_stat(std::to_string(pid)).value_or(collectors::ProcessStat{}).start_ticks;
    static_cast<void>(spool_.write(key_, progress_));
  }

  void note_failure(std::string_view why) {
    end_.exit_code = kCannotStart;
    end_.reason = formatted("the job could not start: {}", why);
  }

  // A daemon, such as ssh-agent, leaves the job's session. It would never end, so it does not count.
  bool has_background_work() {
    return has_children_ && last_signal_ == 0 && progress_.usage.pid > 0 &&
           processes_.has_any_in_session(progress_.usage.pid);
  }

  // A program that was told to end keeps its time to do so, even if the shell above it has died at once.
  bool is_winding_down() {
    return last_signal_ != 0 && last_signal_ != SIGKILL && processes_.some_process_handles(last_signal_);
  }

  [[nodiscard]] bool is_given_up() const {
    return killed_at_ && end_.was_told_to_end && Clock::now() > *killed_at_ + kTimeToDie;
  }

  void attend(TimePoint latest = kNever) {
    std::array<pollfd, 5> watched{{{signals_.get(), POLLIN, 0},
                                   {control_.get(), POLLIN, 0},
                                   output_.watched(0),
                                   output_.watched(1),
                                   input_.watched()}};
    const TimePoint due = std::min({suspended_at_ ? kNever : std::min(run_limit_at_, warning_at()),
                                    next_look_at_, next_signal_at_, latest});
    const timespec wait = to_timespec(std::max(Duration{}, due - Clock::now()));
    ::ppoll(watched.data(), watched.size(), &wait, nullptr);
    output_.copy();
    if (watched[4].revents != 0) input_.copy();
    if (watched[0].revents != 0) {
      take_signals();
      if (has_children_) reap();
    }
    if (watched[1].revents != 0) take_orders();
    keep_limits(Clock::now());
  }

  void send(int signal) {
    signals_sent_.insert(signal);
    processes_.signal(signal);
  }

  void take_orders() {
    std::array<unsigned char, 256> orders{};
    const ssize_t count = ::read(control_.get(), orders.data(), orders.size());
    for (const int order : std::span{orders}.first(static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
      if (order > 0 && order < NSIG && has_children_) send(order);
      if (order >= kFirstStateByte) follow(static_cast<DesiredState>(order - kFirstStateByte));
    }
  }

  // Only a shutdown, or an administrator, sends a shepherd SIGTERM.
  void take_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGTERM || end_.was_lost) continue;
      end_.was_lost = true;
      end_.reason = "TERM_HOST_LOST: job lost when its host was shut down";
      if (has_children_) escalate(SIGTERM);
    }
  }

  // False once there is no child left.
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
      // The first process may have succeeded long ago. The job has not, if the rest of its work is killed.
      if (job_ == 0 && !is_clearing_up_ && end_.exit_code == 0 && WIFSIGNALED(status) &&
          signals_sent_.contains(WTERMSIG(status)))
        end_.exit_code = 128 + WTERMSIG(status);
      if (ended != job_) continue;
      job_ = 0;
      end_.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return has_children_ = ended == 0;
  }

  void follow(DesiredState desired_state) {
    // A job that has ended by itself keeps its own result.
    if (!has_children_) {
      if (desired_state >= DesiredState::terminate) is_in_a_hurry_ = true;
      if (desired_state == DesiredState::kill) killed_at_ = Clock::now();
      return;
    }
    const bool is_ending = next_signal_at_ != kNever && end_.was_told_to_end;
    if (desired_state == DesiredState::run) wake();
    if (desired_state == DesiredState::suspend && !suspended_at_ && !is_ending) {
      suspended_at_ = Clock::now();
      processes_.signal(SIGSTOP);
    }
    if (desired_state == DesiredState::kill || (desired_state == DesiredState::terminate && !is_ending)) {
      end_.was_told_to_end = true;
      escalate(desired_state == DesiredState::kill ? SIGKILL : SIGINT);
    }
  }

  // Time spent suspended does not count against the run limit.
  void wake() {
    if (!suspended_at_) return;
    if (run_limit_at_ != kNever) run_limit_at_ += Clock::now() - *suspended_at_;
    suspended_at_.reset();
    processes_.signal(SIGCONT);
  }

  // LSF's way: SIGINT, SIGTERM and SIGKILL, with a pause between; after the run limit SIGUSR2 comes first,
  // and after the CPU limit SIGXCPU.
  void escalate(int signal) {
    last_signal_ = signal;
    if (signal == SIGKILL && !killed_at_) killed_at_ = Clock::now();
    send(signal);
    wake();
    next_signal_ = signal == SIGUSR2 || signal == SIGXCPU ? SIGINT : signal == SIGINT ? SIGTERM : SIGKILL;
    const Duration pause = std::clamp<std::chrono::seconds>(run_spec_.start.terminate_interval, 1s, 24h);
    next_signal_at_ = Clock::now() + (signal == SIGUSR2 ? kGraceAfterRunLimit : pause);
  }

  [[nodiscard]] TimePoint warning_at() const {
    const protocol::JobSpec& spec = run_spec_.start.submission.spec;
    if (has_warned_ || spec.warning_signal == 0 || run_limit_at_ == kNever) return kNever;
    return run_limit_at_ - std::min<std::chrono::seconds>(spec.warning_time, std::chrono::years{100});
  }

  void keep_limits(TimePoint now) {
    const bool is_time_to_look = now >= next_look_at_;
    if (is_time_to_look) next_look_at_ = now + kBetweenLooks;
    if (!has_children_) {
      run_limit_at_ = next_signal_at_ = kNever;
      return;
    }
    if (now >= next_signal_at_) escalate(next_signal_);
    if (!suspended_at_ && now >= warning_at()) {
      has_warned_ = true;
      send(run_spec_.start.submission.spec.warning_signal);
    }
    if (!suspended_at_ && now >= run_limit_at_) {
      run_limit_at_ = kNever;
      end_.reason = "TERM_RUNLIMIT: job killed after reaching LSF run time limit";
      if (next_signal_at_ == kNever) escalate(SIGUSR2);
    }
    if (is_time_to_look && processes_.follow()) measure();
  }

  void measure() {
    double mb = processes_.memory_mb(false);
    // A cgroup keeps the limit itself.
    const std::optional<std::uint64_t> limit_kb =
        run_spec_.cgroup.empty() ? run_spec_.start.submission.memory_limit_kb : std::nullopt;
    const auto is_past_limit = [&] { return limit_kb && 1024 * mb > static_cast<double>(*limit_kb); };
    if (is_past_limit()) mb = processes_.memory_mb(true);
    if (is_past_limit()) {
      end_.reason = kMemoryLimitReason;
      escalate(SIGKILL);
    }
    protocol::Usage& usage = progress_.usage;
    usage.cpu_seconds =
        std::max(usage.cpu_seconds.value_or(0), usage_of_ended_children().first + processes_.cpu_seconds());
    const auto cpu_limit = run_spec_.start.submission.spec.cpu_limit;
    if (cpu_limit && usage.cpu_seconds >= to_seconds(*cpu_limit) && last_signal_ == 0) {
      end_.reason = "TERM_CPULIMIT: job killed after reaching LSF CPU usage limit";
      escalate(SIGXCPU);
    }
    usage.memory_mb = mb;
    usage.swap_mb = processes_.swap_mb();
    usage.peak_memory_mb = std::max(usage.peak_memory_mb.value_or(0), mb);
    static_cast<void>(spool_.write(key_, progress_));
  }

  // The wait has a time limit, because the job's owner could stop this child, and a mount could hang it.
  void await_report(pid_t child) {
    if (child <= 0) return;
    const TimePoint start = Clock::now();
    while (::waitpid(child, nullptr, WNOHANG) == 0) {
      const TimePoint limit =
          start + (end_.was_told_to_end || is_in_a_hurry_ ? kTimeToReportAfterAKill : kTimeToReport);
      if (Clock::now() >= limit) return static_cast<void>(::kill(child, SIGKILL));
      attend(limit);
    }
  }

  // The job's slots stay taken for as long as any of its processes remains, unless it has been given up.
  void clear_up() {
    take_signals();
    const std::string& cgroup = run_spec_.cgroup;
    // Only daemons are left, unless the job was told to end.
    end_.had_daemons = reap() && last_signal_ == 0;
    is_clearing_up_ = last_signal_ == 0;
    for (Duration pause = 1ms; reap() && !is_given_up(); pause = std::min<Duration>(2 * pause, 1s)) {
      if (!cgroup.empty()) kill_cgroup(cgroup);
      processes_.kill_the_rest();
      const timespec interval = to_timespec(pause);
      ::nanosleep(&interval, nullptr);
      if (pause >= 1s) take_orders();
    }
    has_children_ = false;
    if (const std::string why = read_all(complaints_.get(), PIPE_BUF).value_or(""); !why.empty())
      note_failure(why);
    if (!cgroup.empty() && end_.exit_code != 0 && has_met_memory_limit(cgroup))
      end_.reason = kMemoryLimitReason;
    if (!cgroup.empty()) ::rmdir(cgroup.c_str());

    const auto [cpu_seconds, largest_process_mb] = usage_of_ended_children();
    protocol::Usage& usage = progress_.usage;
    usage.cpu_seconds = std::max(usage.cpu_seconds.value_or(0), cpu_seconds);
    usage.memory_mb = usage.peak_memory_mb = std::max(usage.peak_memory_mb.value_or(0), largest_process_mb);
  }

  const Spool& spool_;
  RunKey key_;
  RunSpec run_spec_;
  Fd control_;
  Fd signals_;
  Fd complaints_;
  pid_t job_ = 0;
  RunProgress progress_;
  protocol::RunEnd end_;
  JobProcesses processes_;
  OutputCopier output_;
  TaskInput input_;
  std::set<int> signals_sent_{SIGKILL};  // the kernel sends that one at the memory limit
  bool is_clearing_up_ = false;
  bool has_warned_ = false;
  bool has_children_ = true;    // false once nothing of the job is left to watch
  bool is_in_a_hurry_ = false;  // it was told to end after that
  std::optional<TimePoint> killed_at_;
  std::optional<TimePoint> suspended_at_;
  TimePoint run_limit_at_ = kNever;
  TimePoint next_look_at_ = Clock::now() + kBetweenLooks;
  TimePoint next_signal_at_ = kNever;
  int last_signal_ = 0;
  int next_signal_ = SIGKILL;
};

}  // namespace

void shepherd(const Spool& spool, const RunKey& key, Fd control) {
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  ::setsid();
  Result<RunSpec> run_spec = spool.read_spec(key);
  if (run_spec) return Shepherd{spool, key, std::move(*run_spec), std::move(control)}.run();
  const protocol::RunEnd end{.reason = run_spec.error().message, .time = protocol::time_now()};
  static_cast<void>(spool.write(key, RunProgress{.shepherd = ::getpid(), .end = end}));
}

}  // namespace nodeward::runner
