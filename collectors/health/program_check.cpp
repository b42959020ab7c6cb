// A site's own program, such as NHC. Exit status 0 means that the node is sound.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

constexpr std::size_t kOutputKeptBytes = 200;

// Keeps the end of the output. False if there is none to read now.
bool read_some_output(Fd& pipe, int wait_ms, std::string& output) {
  pollfd readable{pipe.get(), POLLIN, 0};
  if (::poll(&readable, 1, wait_ms) != 1) return false;
  std::array<char, 65536> chunk;
  const ssize_t count = ::read(pipe.get(), chunk.data(), chunk.size());
  if (count <= 0) pipe = Fd{};
  output.append(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  output.erase(0, output.size() - std::min(output.size(), kOutputKeptBytes));
  return count > 0;
}

// While it lives, a request to exit waits until the program and its children have been killed.
class DelayedExit {
 public:
  DelayedExit() {
    ::sigemptyset(&signals_);
    for (const int signal : kSignals) ::sigaddset(&signals_, signal);
    ::sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }
  DelayedExit(const DelayedExit&) = delete;
  DelayedExit& operator=(const DelayedExit&) = delete;
  ~DelayedExit() { ::sigprocmask(SIG_UNBLOCK, &signals_, nullptr); }

  static bool is_requested() {
    sigset_t pending;
    ::sigpending(&pending);
    return std::ranges::any_of(kSignals, [&](int signal) { return ::sigismember(&pending, signal) == 1; });
  }

 private:
  static constexpr std::array kSignals{SIGTERM, SIGINT, SIGHUP};

  sigset_t signals_{};
};

// Returns what went wrong, or nothing.
Result<std::string> run_program(const Inspection& node, const Rule& rule) {
  const std::vector<std::string_view> argv = words(rule.item);
  if (::geteuid() == 0)
    NW_TRY(check_only_administrators_can_change(std::string{argv.front()}, node.settings().administrators));
  // A LIM gives its ELIM the highest priority.
  if (::getpriority(PRIO_PROCESS, 0) < 0) ::setpriority(PRIO_PROCESS, 0, 0);
  Pipe pipe = NW_TRY(make_pipe());
  ChildSpec spec{
      .argv = {argv.begin(), argv.end()},
      .environment = Environment{{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
      .streams = {ChildSpec::kInherited, pipe.write_end.get(), pipe.write_end.get()},
      .directory = "/",
      .group = ChildSpec::Group::own_group,
      .signal_at_parents_death = SIGKILL,
      .resets_signal_handling = true};
  ::sigemptyset(&spec.blocked_signals.emplace());
  const DelayedExit delayed;
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t pid = NW_TRY(start_child(spec));
  pipe.write_end = Fd{};

  std::string output;
  siginfo_t end{};
  const TimePoint limit = Clock::now() + rule.time_limit();
  while (::waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         Clock::now() < limit && !DelayedExit::is_requested())
    read_some_output(pipe.read_end, 20, output);
  ::kill(-pid, SIGKILL);
  // If it or a child of it cannot be killed, we hang too, and so no second copy is started.
  while (::waitpid(-pid, nullptr, 0) > 0) continue;
  if (end.si_pid == 0) return formatted("it still running after {:g} s", to_seconds(rule.time_limit()));
  if (end.si_code == CLD_EXITED && end.si_status == 0) return std::string{};
  read_some_output(pipe.read_end, 0, output);
  const std::string_view lines = trim(output);
  return formatted("{} {}{}{}", end.si_code == CLD_EXITED ? "status" : "signal", end.si_status,
                   lines.empty() ? "" : ": ", lines.substr(lines.rfind('\n') + 1));
}

// A program that cannot be run is a mistake in the settings, which all hosts share.
void check_programs(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    const Result<std::string> failure = run_program(node, rule);
    if (!failure) node.unknown(rule.item, "it cannot be run: " + failure.error().message);
    if (failure && !failure->empty()) node.fault(rule.item, "exit status 0", *failure);
  }
}

}  // namespace

constexpr Check kProgramCheck{"program", Check::Item::command, "every limit", check_programs};

}  // namespace nodeward::health
