// A site's own program, such as NHC. Exit status 0 means that the node is sound.
#include <poll.h>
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

// Returns what went wrong, or nothing.
Result<std::string> run_program(const Inspection& node, const Rule& rule) {
  const std::vector<std::string_view> argv = words(rule.item);
  if (::geteuid() == 0)
    NW_TRY(check_only_administrators_can_change(std::string{argv.front()}, node.settings.administrators));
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
  const pid_t pid = NW_TRY(start_child(spec));
  pipe.write_end = Fd{};

  std::string output;
  siginfo_t end{};
  const TimePoint limit = Clock::now() + rule.time_limit();
  while (::waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         Clock::now() < limit)
    read_some_output(pipe.read_end, 20, output);
  ::kill(-pid, SIGKILL);
  // If it cannot be killed, we hang with it, and so no second copy is started.
  ::waitpid(pid, nullptr, 0);
  if (end.si_pid == 0) return formatted("it still running after {:g} s", to_seconds(rule.time_limit()));
  if (end.si_code == CLD_EXITED && end.si_status == 0) return std::string{};
  read_some_output(pipe.read_end, 0, output);
  const std::string_view lines = trim(output);
  return formatted("{} {}{}{}", end.si_code == CLD_EXITED ? "status" : "signal", end.si_status,
                   lines.empty() ? "" : ": ", lines.substr(lines.rfind('\n') + 1));
}

void check_programs(const Inspection& node) {
  for (const Rule& rule : node.rules) {
    if (!node.begin(rule.item)) continue;
    const Result<std::string> failure = run_program(node, rule);
    if (!failure || !failure->empty())
      node.fault(rule.item, "exit status 0",
                 failure ? *failure : "that it cannot be run: " + failure.error().message);
  }
}

}  // namespace

constexpr Check kProgramCheck{"program", Check::Item::command, "every limit", check_programs};

}  // namespace nodeward::health
