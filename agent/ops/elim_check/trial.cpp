#include "agent/ops/elim_check/trial.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::elim_check {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToEnd = 3s;
constexpr Duration kAfterSecondReport = 2500ms;  // long enough to see a line left unfinished
constexpr int kPollMs = 20;
constexpr std::size_t kMaxOutputBytes = 256 * std::size_t{1024};

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

bool is_interrupted() {
  sigset_t pending;
  ::sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP},
                             [&](int signal) { return ::sigismember(&pending, signal) == 1; });
}

// A LIM leaves most signals blocked in its ELIM.
sigset_t signals_that_a_lim_blocks() {
  sigset_t blocked;
  ::sigfillset(&blocked);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGILL, SIGTRAP, SIGFPE, SIGBUS, SIGSEGV})
    ::sigdelset(&blocked, signal);
  return blocked;
}

class TestedElim {
 public:
  TestedElim() = default;
  TestedElim(const TestedElim&) = delete;
  TestedElim& operator=(const TestedElim&) = delete;
  ~TestedElim() {
    if (pid_ <= 0) return;
    ::kill(-pid_, SIGKILL);
    // One that is stuck on a dead mount is left behind.
    if (wait_for_end(1s, false)) ::waitpid(pid_, nullptr, 0);
  }

  // Returns why the program could not be started. Empty if it runs.
  Result<std::string> start(const Trial& trial, Fd output) {
    const Fd nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
    const Result<pid_t> started =
        start_child({.argv = trial.argv,
                     .environment = trial.environment,
                     .streams = {nothing.get(), output.get(),
                                 trial.keeps_stderr ? ChildSpec::kInherited : ChildSpec::kClosed},
                     .directory = "/tmp",
                     .group = ChildSpec::Group::own_session,
                     .signal_at_parents_death = SIGKILL,
                     .resets_signal_handling = true,
                     .blocked_signals = signals_that_a_lim_blocks()});
    if (started) pid_ = *started;
    return started ? std::string{} : started.error().message;
  }

  // It stays unreaped, so that the number of its process group is not reused.
  [[nodiscard]] std::optional<siginfo_t> ending() const {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0 ? std::optional{info} : std::nullopt;
  }

  // Being interrupted counts as an end, so that it leads to no breach.
  [[nodiscard]] bool wait_for_end(Duration patience, bool ends_at_interruption = true) const {
    for (const TimePoint limit = Clock::now() + patience; !ending(); ::poll(nullptr, 0, kPollMs / 4)) {
      if (ends_at_interruption && is_interrupted()) return true;
      if (Clock::now() >= limit) return false;
    }
    return true;
  }

  // As a LIM does: to the one process, and not to its children.
  void ask_to_end() const { ::kill(pid_, SIGTERM); }

 private:
  pid_t pid_ = -1;
};

std::string why_exec_failed(const std::string& path, const std::string& cause) {
  const std::string text = read_file(path).value_or("");
  const std::string first_line = text.substr(0, text.find('\n'));
  if (::access(path.c_str(), X_OK) != 0) return "it is not executable (chmod +x)";
  if (!first_line.starts_with("#!")) return cause;
  if (first_line.ends_with('\r')) return "its #! line ends in a carriage return; save it with Unix line ends";
  return formatted("{}: {}", quote(first_line), cause);
}

// True if the output was closed, or the program has ended.
bool watch(const Trial& trial, const TestedElim& subject, int output, ElimJudge& judge, TimePoint start) {
  std::array<char, 4096> chunk;
  std::optional<TimePoint> enough_at;
  for (std::size_t total = 0; !is_interrupted() && Clock::now() - start < trial.limit;) {
    if (judge.report_count() >= 2 && !enough_at) enough_at = Clock::now() + kAfterSecondReport;
    if (trial.ends_early && enough_at && Clock::now() >= *enough_at) return false;
    const bool had_ended = subject.ending().has_value();
    pollfd readable{output, POLLIN, 0};
    if (::poll(&readable, 1, kPollMs) <= 0) {
      if (had_ended) return true;
      continue;
    }
    const ssize_t count = ::read(output, chunk.data(), chunk.size());
    if (count <= 0) return true;
    const std::string_view bytes{chunk.data(), static_cast<std::size_t>(count)};
    const Duration now = Clock::now() - start;
    trial.on_output(bytes, now);
    judge.take(bytes, now);
    total += bytes.size();
    if (total > kMaxOutputBytes) {
      judge.breach("a flood of output", "The check stops after 256 KiB.");
      return false;
    }
  }
  return false;
}

void judge_ending(const Trial& trial, const siginfo_t& ending, ElimJudge& judge) {
  const bool has_exited = ending.si_code == CLD_EXITED;
  if (has_exited && std::to_string(ending.si_status) == trial.environment.get("ELIM_ABORT_VALUE")) {
    return judge.advise(
        "it exits with $ELIM_ABORT_VALUE",
        "It serves nothing asked of this host; set LSF_RESOURCES or LSF_MASTER=Y to check it further.");
  }
  if (has_exited && ending.si_status >= 97 && ending.si_status <= 99) {
    return judge.breach(
        formatted("it exits with status {}", ending.si_status),
        "To stay down on this host it must exit with $ELIM_ABORT_VALUE, and not with a fixed number.");
  }
  judge.breach(
      formatted("it {} {}", has_exited ? "exits with status" : "is killed by signal", ending.si_status),
      "An ELIM must loop. The LIM restarts it at most every 90 s, and an open LIM forgets all external "
      "indices meanwhile. --stderr may show why.");
}

// A second run, whose very first write fails.
Result<> try_without_reader(const Trial& trial, Duration first_report, ElimJudge& judge) {
  Pipe pipe = NW_TRY(make_pipe());
  pipe.read_end = Fd{};
  TestedElim subject;
  NW_TRY(subject.start(trial, std::move(pipe.write_end)));
  if (subject.wait_for_end(2 * first_report + kTimeToEnd)) return Ok{};
  judge.breach("it goes on after a failed write",
               "It must exit then, or each LIM that dies leaves one running.");
  subject.ask_to_end();
  static_cast<void>(subject.wait_for_end(1s));
  return Ok{};
}

}  // namespace

Result<Duration> run_trial(const Trial& trial, ElimJudge& judge) {
  const sigset_t interruptions = set_of({SIGINT, SIGTERM, SIGHUP, SIGPIPE});
  ::sigprocmask(SIG_BLOCK, &interruptions, nullptr);
  Duration watched{};
  {
    Pipe pipe = NW_TRY(make_pipe());
    TestedElim subject;
    const TimePoint start = Clock::now();
    if (const std::string cause = NW_TRY(subject.start(trial, std::move(pipe.write_end))); !cause.empty()) {
      judge.breach("it cannot be started: " + why_exec_failed(trial.argv.front(), cause),
                   "The LIM tries again every 90 s.");
      return watched;
    }
    const bool has_closed = watch(trial, subject, pipe.read_end.get(), judge, start);
    watched = Clock::now() - start;
    judge.finish(watched, has_closed);
    if (has_closed && subject.wait_for_end(1s) && subject.ending()) {
      judge_ending(trial, *subject.ending(), judge);
      return watched;
    }
    if (has_closed) judge.breach("it closes its output", "The LIM takes that for its end, and restarts it.");
    if (!has_closed && judge.report_count() == 0 && judge.breaches().empty()) {
      judge.breach(formatted("no report in {:.0f} s", to_seconds(watched)),
                   "Its output may be buffered: flush each line. If it is only slow, give more --seconds.");
    }
    subject.ask_to_end();
    if (!subject.wait_for_end(kTimeToEnd)) {
      judge.breach("it still runs 3 s after SIGTERM",
                   "A LIM sends no SIGKILL, so each restart leaves one more. A shell runs a trap only after "
                   "`sleep` has ended: leave the trap out.");
    }
  }
  if (judge.first_report() && !is_interrupted())
    NW_TRY(try_without_reader(trial, *judge.first_report(), judge));
  return watched;
}

}  // namespace nodeward::elim_check
