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
#include "agent/batch/runner/job_setup.hpp"
#include "agent/batch/runner/process_tree.hpp"

namespace nodeward::runner {
namespace {

using namespace std::chrono_literals;
using DesiredState = protocol::Control::DesiredState;

constexpr TimePoint kNever = TimePoint::max();
constexpr Duration kGraceAfterRunLimit = 10min;
constexpr Duration kBetweenMemoryChecks = 1s;
constexpr int kCannotStart = 127;
constexpr const char* kMemoryLimitReason = "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit";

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
    if (const Result<> started = end_.was_told_to_end ? Ok{} : start(); !started)
      note_failure(started.error().message);
    if (job_ > 0) follow(first_state);
    while (job_ > 0 || is_winding_down()) attend();
    clear_up();
    end_.time = protocol::time_now();
    progress_.end = end_;
    finish_output(run_spec_, progress_, began);
    // On a copy-on-write file system even this write may need space, so it is retried.
    for (Result<> saved = fail(""); !(saved = spool_.write(key_, progress_)) && saved.error().code != ENOENT;)
      ::sleep(1);
  }

 private:
  Result<> start() {
    const protocol::Submission& submission = run_spec_.start.submission;
    sigset_t signals;
    ::sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGTERM}) ::sigaddset(&signals, signal);
    ::sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_ = Fd{::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (!signals_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return fail_errno("cannot watch over a job");
    if (!run_spec_.cgroup.empty())
      NW_TRY(make_cgroup(run_spec_.cgroup, tasks_here(run_spec_.start), submission.memory_limit_kb));
    Pipe complaints = NW_TRY(make_pipe());
    job_ = ::fork();
    if (job_ < 0) return fail_errno("cannot fork");
    // The child records this too, before it closes the FIFO, because the shepherd may be killed at this
    // moment.
    record_first_process(job_ == 0 ? ::getpid() : job_);
    if (job_ == 0) {
      control_ = {};
      const std::string why = become_job(run_spec_, spool_).message.substr(0, PIPE_BUF);
      complain("nodewardd", why);
      static_cast<void>(write_all(complaints.write_end.get(), why));
      ::_exit(kCannotStart);
    }
    complaints_ = std::move(complaints.read_end);
    if (const auto limit = submission.spec.run_limit; limit && key_.role == protocol::Start::Role::job)
      run_limit_at_ = Clock::now() + std::min<std::chrono::seconds>(*limit, std::chrono::years{100});
    if (submission.memory_limit_kb && run_spec_.cgroup.empty())
      memory_check_at_ = Clock::now() + kBetweenMemoryChecks;
    return Ok{};
  }

  void record_first_process(pid_t pid) {
    progress_.usage.pid = pid;
    progress_.job_start_ticks =
        bind::process_stat(std::to_string(pid)).value_or(bind::ProcessStat{}).start_ticks;
    static_cast<void>(spool_.write(key_, progress_));
  }

  void note_failure(std::string_view why) {
    end_.exit_code = kCannotStart;
    end_.reason = formatted("the job could not start: {}", why);
  }

  // A program that was told to end keeps its time to do so, even if the shell above it has died at once.
  [[nodiscard]] bool is_winding_down() const {
    return last_signal_ != 0 && last_signal_ != SIGKILL && some_descendant_handles(last_signal_);
  }

  void attend() {
    std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {control_.get(), POLLIN, 0}}};
    const TimePoint due =
        std::min({suspended_at_ ? kNever : run_limit_at_, memory_check_at_, next_signal_at_});
    const timespec wait = to_timespec(due == kNever ? Duration{} : std::max(Duration{}, due - Clock::now()));
    ::ppoll(watched.data(), watched.size(), due == kNever ? nullptr : &wait, nullptr);
    take_signals();
    if (!reap()) return;
    std::array<unsigned char, 256> orders{};
    const ssize_t count = ::read(control_.get(), orders.data(), orders.size());
    for (const int order : std::span{orders}.first(static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
      if (order < kFirstStateByte) signal_descendants(order);
      if (order >= kFirstStateByte) follow(static_cast<DesiredState>(order - kFirstStateByte));
    }
    keep_limits(Clock::now());
  }

  // Only a shutdown, or an administrator, sends a shepherd SIGTERM.
  void take_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGTERM || end_.was_lost) continue;
      end_.was_lost = true;
      end_.reason = "TERM_HOST_LOST: job lost when its host was shut down";
      escalate(SIGTERM);
    }
  }

  // False once there is no child left.
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended != job_) continue;
      job_ = 0;
      end_.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return ended == 0;
  }

  void follow(DesiredState desired_state) {
    const bool is_ending = next_signal_at_ != kNever && end_.was_told_to_end;
    if (desired_state == DesiredState::run) wake();
    if (desired_state == DesiredState::suspend && !suspended_at_ && !is_ending) {
      suspended_at_ = Clock::now();
      signal_descendants(SIGSTOP);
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
    signal_descendants(SIGCONT);
  }

  // LSF's way: SIGINT, SIGTERM and SIGKILL, with a pause between; after the run limit, SIGUSR2 comes first.
  void escalate(int signal) {
    last_signal_ = signal;
    signal_descendants(signal);
    wake();
    next_signal_ = signal == SIGUSR2 ? SIGINT : signal == SIGINT ? SIGTERM : SIGKILL;
    const Duration pause = std::clamp<std::chrono::seconds>(run_spec_.start.terminate_interval, 1s, 24h);
    next_signal_at_ = Clock::now() + (signal == SIGUSR2 ? kGraceAfterRunLimit : pause);
  }

  void keep_limits(TimePoint now) {
    if (now >= next_signal_at_) escalate(next_signal_);
    if (!suspended_at_ && now >= run_limit_at_) {
      run_limit_at_ = kNever;
      end_.reason = "TERM_RUNLIMIT: job killed after reaching LSF run time limit";
      if (next_signal_at_ == kNever) escalate(SIGUSR2);
    }
    if (now < memory_check_at_) return;
    memory_check_at_ = now + kBetweenMemoryChecks;
    const double limit_mb =
        static_cast<double>(run_spec_.start.submission.memory_limit_kb.value_or(0)) / 1024;
    const ProcessTree tree;
    double mb = tree.memory_mb_below(::getpid(), false);
    if (mb > limit_mb) mb = tree.memory_mb_below(::getpid(), true);
    max_memory_mb_ = std::max(max_memory_mb_, mb);
    if (mb <= limit_mb) return;
    end_.reason = kMemoryLimitReason;
    escalate(SIGKILL);
  }

  // The job's slots stay taken for as long as any of its processes remains.
  void clear_up() {
    take_signals();
    const std::string& cgroup = run_spec_.cgroup;
    for (Duration pause = 1ms; reap(); pause = std::min<Duration>(2 * pause, 1s)) {
      if (!cgroup.empty()) kill_cgroup(cgroup);
      signal_descendants(SIGKILL);
      const timespec interval = to_timespec(pause);
      ::nanosleep(&interval, nullptr);
    }
    if (const std::string why = read_all(complaints_.get(), PIPE_BUF).value_or(""); !why.empty())
      note_failure(why);
    if (!cgroup.empty() && end_.exit_code != 0 && has_met_memory_limit(cgroup))
      end_.reason = kMemoryLimitReason;
    if (!cgroup.empty()) ::rmdir(cgroup.c_str());

    rusage used{};
    ::getrusage(RUSAGE_CHILDREN, &used);
    progress_.usage.cpu_seconds = static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                                  static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    progress_.usage.memory_mb = std::max(max_memory_mb_, static_cast<double>(used.ru_maxrss) / 1024);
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
  double max_memory_mb_ = 0;
  std::optional<TimePoint> suspended_at_;
  TimePoint run_limit_at_ = kNever;
  TimePoint memory_check_at_ = kNever;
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
