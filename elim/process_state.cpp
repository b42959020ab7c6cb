#include "elim/process_state.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace nodeward::elim {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

void on_stop_signal(int signal) {
  stop_signal = signal;
  // A signal that lands between the check and the wait would be slept through; the alarm ends that wait.
  ::alarm(1);
}

}  // namespace

void occupy_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // A closed stdout is opened read-only, so that the first line fails and ends the program.
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void take_over_signals() {
  struct sigaction stop {};
  stop.sa_handler = on_stop_signal;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGALRM}) {
    struct sigaction inherited {};
    ::sigaction(signal, nullptr, &inherited);
    const bool under_nohup = signal == SIGHUP && inherited.sa_handler == SIG_IGN;
    if (!under_nohup) ::sigaction(signal, &stop, nullptr);
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // ignored, it would take the children's statuses away
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

bool stop_requested() { return stop_signal != 0; }

}  // namespace nodeward::elim
