#include "agent/cli/why_command.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "agent/base/child.hpp"
#include "agent/base/random_number.hpp"
#include "collectors/accounts/accountant.hpp"

namespace nodeward::cli {
namespace {

using namespace std::chrono_literals;

// A short command needs close looks. But they take at most half a percent of a CPU once it has run for a
// while.
Duration pause_at(Duration age, Duration cost) {
  const auto pause =
      std::max<Duration>({20ms, std::min<Duration>(age / 200, 2s), std::min<Duration>(cost * 200, age / 4)});
  return pause + pause * static_cast<int>(random_number() % 100) / 500;
}

// Reaps the orphans, but leaves the command itself, whose last counts are still to be read.
bool has_exited(pid_t command) {
  for (;;) {
    siginfo_t child{};
    if (::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == command) return true;
    if (child.si_pid == 0) return false;
    ::waitpid(child.si_pid, nullptr, 0);
  }
}

// Returns whether the command has exited. A terminal sends its signals to the command too.
bool wait_for(pid_t command, const sigset_t& signals, TimePoint until) {
  while (!has_exited(command)) {
    if (Clock::now() >= until) return false;
    siginfo_t signal{};
    const timespec timeout = to_timespec(std::max(Duration{}, until - Clock::now()));
    if (::sigtimedwait(&signals, &signal, &timeout) > 0 && signal.si_signo != SIGCHLD &&
        signal.si_code != SI_KERNEL)
      ::kill(command, signal.si_signo);
  }
  return true;
}

}  // namespace

Result<WatchedCommand> watch_command(const std::vector<std::string>& argv, const Environment& environment,
                                     const settings::CollectorSettings& settings) {
  sigset_t signals;
  sigset_t usual;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
    ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, &usual);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that its orphans stay among our descendants
  const TimePoint start = Clock::now();
  const pid_t command =
      NW_TRY(start_child({.argv = argv, .environment = environment, .blocked_signals = usual}));

  accounts::Accountant accountant{settings, {.host = this_host_name(), .own_job = "command"}};
  for (bool has_ended = false; !has_ended;) {
    has_ended = wait_for(command, signals, Clock::now() + pause_at(Clock::now() - start, accountant.cost()));
    accountant.sample();
  }
  int status = 0;
  ::waitpid(command, &status, 0);
  WatchedCommand watched{WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)};
  for (const accounts::Account* account : accountant.running()) {
    watched.account = *account;
    watched.account->has_ended = true;
    watched.account->slots = jobs::slots_in_variables(environment, this_host_name());
  }
  return watched;
}

}  // namespace nodeward::cli
