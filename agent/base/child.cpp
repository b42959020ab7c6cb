#include "agent/base/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/fd.hpp"

namespace nodeward {
namespace {

void set_up_signals(const ChildSpec& spec) {
  if (spec.signal_at_parents_death != 0) ::prctl(PR_SET_PDEATHSIG, spec.signal_at_parents_death);
  for (int signal = 1; spec.resets_signal_handling && signal < NSIG; ++signal)
    static_cast<void>(std::signal(signal, SIG_DFL));
  if (spec.blocked_signals) ::sigprocmask(SIG_SETMASK, &*spec.blocked_signals, nullptr);
}

void set_up_descriptors(const ChildSpec& spec) {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    const int source = spec.streams.at(static_cast<std::size_t>(stream));
    if (source == ChildSpec::kClosed) ::close(stream);
    // dup2 does nothing for a descriptor that has the right number already, and that one would close on exec.
    if (source >= 0) ::fcntl(::dup2(source, stream), F_SETFD, 0);
  }
  if (rlimit limit{}; spec.descriptor_limit && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = *spec.descriptor_limit;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// Runs in the child. If exec fails, it writes errno to `failure`.
[[noreturn]] void become_program(const ChildSpec& spec, int failure) {
  if (spec.group == ChildSpec::Group::own_group) ::setpgid(0, 0);
  if (spec.group == ChildSpec::Group::own_session) ::setsid();
  set_up_signals(spec);
  set_up_descriptors(spec);
  const std::string& program = spec.program.empty() ? spec.argv.front() : spec.program;
  if (spec.directory.empty() || ::chdir(spec.directory.c_str()) == 0)
    ::execvpe(program.c_str(), c_strings(spec.argv).data(), c_strings(spec.environment.entries()).data());
  const int code = errno;
  if (spec.waits_for_exec) static_cast<void>(write_all(failure, std::string(1, static_cast<char>(code))));
  ::_exit(code == ENOENT ? 127 : 126);
}

}  // namespace

// Not posix_spawn, which cannot change directory with RHEL 8's glibc.
Result<pid_t> start_child(const ChildSpec& spec) {
  Pipe failure = NW_TRY(make_pipe());
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot fork");
  if (pid == 0) become_program(spec, failure.write_end.get());
  // The child does this too. Whichever comes first, the group exists when we return.
  if (spec.group == ChildSpec::Group::own_group) ::setpgid(pid, pid);
  failure.write_end = Fd{};
  const std::string told = spec.waits_for_exec ? read_all(failure.read_end.get(), 1).value_or("") : "";
  if (told.empty()) return pid;
  ::waitpid(pid, nullptr, 0);
  const int code = static_cast<unsigned char>(told.front());
  return Error{std::strerror(code), code};
}

}  // namespace nodeward
