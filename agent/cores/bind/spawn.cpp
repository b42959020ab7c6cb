#include "agent/cores/bind/spawn.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>
#include <vector>

namespace nodeward::bind {
namespace {

constexpr int kKilledBase = 128;

int supervise(std::vector<pid_t> children, const sigset_t& awaited) {
  int first_failure = 0;
  const auto reap = [&](pid_t which) {
    int status = 0;
    const pid_t pid = ::waitpid(which, &status, WNOHANG);
    if (pid > 0 && std::erase(children, pid) > 0 && first_failure == 0) {
      first_failure = WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBase + WTERMSIG(status);
    }
    return pid > 0;
  };
  while (!children.empty()) {
    siginfo_t signal{};
    if (::sigwaitinfo(&awaited, &signal) < 0) continue;
    if (signal.si_signo == SIGCHLD) {
      // Signals of one kind merge, and the one that is kept names the child that ended first.
      if (signal.si_pid > 0) reap(signal.si_pid);
      while (reap(-1)) continue;
      continue;
    }
    // A key pressed at the terminal has reached the whole process group already.
    const bool from_keyboard =
        signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
    for (const pid_t child : from_keyboard ? std::vector<pid_t>{} : children) ::kill(child, signal.si_signo);
    if (signal.si_signo == SIGTSTP) ::raise(SIGSTOP);
  }
  return first_failure;
}

}  // namespace

Result<int> spawn_tasks(std::size_t count, const std::function<int(std::size_t rank)>& become_task) {
  sigset_t awaited;
  sigset_t inherited_mask;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP,
                           SIGCONT, SIGURG, SIGXCPU}) {
    ::sigaddset(&awaited, signal);
  }
  ::sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
  const auto inherited_child_handling = std::signal(SIGCHLD, SIG_DFL);  // if ignored, statuses would be lost

  std::vector<pid_t> children;
  std::optional<Error> error;
  while (children.size() < count && !error) {
    const pid_t pid = ::fork();
    if (pid == 0) {
      static_cast<void>(std::signal(SIGCHLD, inherited_child_handling));
      ::sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
      ::_exit(become_task(children.size()));
    }
    if (pid < 0) error = fail_errno("cannot start task {}", children.size());
    if (pid > 0) children.push_back(pid);
  }
  // After an error the other tasks are ended, because they would wait for ever for the missing ranks.
  for (const pid_t child : error ? children : std::vector<pid_t>{}) ::kill(child, SIGKILL);
  const int status = supervise(std::move(children), awaited);
  return error ? Result<int>{*error} : status;
}

}  // namespace nodeward::bind
