#include "agent/batch/runner/job_process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/clock.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/runner/cgroup.hpp"
#include "agent/batch/runner/job_setup.hpp"
#include "agent/cores/bind/launch.hpp"

namespace nodeward::runner {
namespace {

using Role = protocol::Start::Role;

Result<> become_user(const protocol::Account& account) {
  if (::geteuid() != 0) return Ok{};  // then the agent serves only its own user
  // Root in a user namespace may be unable to set groups, and has no other user to become.
  const bool has_groups = ::setgroups(account.groups.size(), account.groups.data()) == 0 || account.uid == 0;
  if (has_groups && ::setgid(account.gid) == 0 && ::setuid(account.uid) == 0) return Ok{};
  return fail_errno("cannot become uid {}", account.uid);
}

Result<> redirect(int stream, const std::string& path, int flags) {
  const Fd file{::open(path.c_str(), flags | O_NOCTTY | O_CLOEXEC, 0666)};
  if (!file || ::dup2(file.get(), stream) < 0) return fail_errno("cannot open {}", printable(path));
  return Ok{};
}

Result<> redirect_output(int stream, const protocol::Stream& wanted, const protocol::Start& start) {
  const std::string path = job_path(wanted.path, start.submission.spec, start.control.run.job, start.shares);
  make_parents(path, 0777);
  return redirect(stream, path, O_WRONLY | O_CREAT | O_APPEND | (wanted.overwrites ? O_TRUNC : 0));
}

Result<> open_job_streams(const RunSpec& run_spec) {
  const protocol::Start& start = run_spec.start;
  const protocol::JobSpec& spec = start.submission.spec;
  if (!spec.output.path.empty()) NW_TRY(redirect_output(STDOUT_FILENO, spec.output, start));
  if (!run_spec.spooled_output.empty()) {
    // Nobody asked for this file, so the job runs without it if need be.
    make_parents(run_spec.spooled_output, 0700);
    static_cast<void>(redirect(STDOUT_FILENO, run_spec.spooled_output, O_WRONLY | O_CREAT | O_APPEND));
  }
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  if (!spec.errors.path.empty()) NW_TRY(redirect_output(STDERR_FILENO, spec.errors, start));
  return spec.input.empty()
             ? Ok{}
             : redirect(STDIN_FILENO, job_path(spec.input, spec, start.control.run.job, start.shares),
                        O_RDONLY);
}

void reset_signals() {
  for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Starting a shell costs more than all else that we do for a job. So a program with plain words is run
// without one. If that fails, this returns, and the shell finds the same fault and reports it.
void try_without_shell(std::string_view command, const Environment& environment) {
  const auto is_plain = [](char c) { return is_name_char(c) || contains(std::string_view{" +,-./:=@"}, c); };
  if (take_word(command) != "exec" || !std::ranges::all_of(command, is_plain)) return;
  const std::vector<std::string_view> found = words(command);
  const std::vector<std::string> argv{found.begin(), found.end()};
  const std::string path = environment.get("PATH");
  if (argv.empty() || path.empty() || ::setenv("PATH", path.c_str(), 1) != 0) return;
  ::execvpe(argv.front().c_str(), c_strings(argv).data(), c_strings(environment.entries()).data());
}

// The login shell only sets up the environment. sh still reads the command, which travels in a variable so
// that no shell's quoting touches it.
Error run_by_login_shell(const std::string& shell, const std::string& directory, const std::string& command,
                         Environment& environment) {
  environment.set("NODEWARD_COMMAND",
                  formatted("unset NODEWARD_COMMAND; cd {} || exit 127; {}", shell_word(directory), command));
  std::vector<std::string> argv{formatted("-{}", base_name(shell)), "-l", "-c",
                                formatted("exec {} -c 'eval \"$NODEWARD_COMMAND\"' sh", job_shell())};
  // csh takes -l only by itself. The dash before its name does the same.
  if (shell.ends_with("csh")) std::erase(argv, "-l");
  ::execve(shell.c_str(), c_strings(argv).data(), c_strings(environment.entries()).data());
  return fail_errno("cannot run the login shell {}", printable(shell));
}

Result<> run_job(const RunSpec& run_spec) {
  const protocol::Start& start = run_spec.start;
  const protocol::JobSpec& spec = start.submission.spec;
  const RunKey key{start.control.run, start.role, start.task};
  ::setsid();
  reset_signals();
  if (!run_spec.cgroup.empty()) NW_TRY(write_control_file(run_spec.cgroup + "/cgroup.procs", "0"));
  NW_TRY(become_user(start.submission.owner.account));

  ::umask(start.payload.umask & 0777);
  for (const auto& [resource, kb] :
       {std::pair{RLIMIT_RSS, start.soft_memory_limit_kb}, {RLIMIT_CORE, start.submission.core_limit_kb}}) {
    if (rlimit limit{}; kb && ::getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, *kb * 1024);
      ::setrlimit(resource, &limit);
    }
  }
  const std::string directory =
      start.role == Role::holder ? "/" : job_directory(spec, key.run.job, start.shares);
  if (start.role == Role::job && (spec.makes_directory || spec.directory.find("%J") != std::string::npos))
    make_parents(directory + "/", 0777);
  if (::chdir(directory.c_str()) != 0) return fail_errno("cannot enter {}", printable(directory));
  if (start.role == Role::job) NW_TRY(open_job_streams(run_spec));

  Environment environment{start.payload.environment};
  environment.set("LS_JOBPID", std::to_string(::getpid()));
  if (const planner::Plan tasks = tasks_here(start); !tasks.empty()) {
    const Warn warn = [](std::string_view message) { complain("nodewardd", message); };
    NW_TRY(bind::bind_as_job(to_string(key.run.job), tasks, start.rank, environment, warn));
    if (!start.starter.empty()) bind::mark_as_bound(environment, ::getpid());
  }
  while (start.role == Role::holder) ::pause();
  if (start.role == Role::job && !spec.login_shell.empty())
    return run_by_login_shell(spec.login_shell, directory, run_spec.command, environment);
  try_without_shell(run_spec.command, environment);
  const std::vector<std::string> argv{"sh", "-c", run_spec.command};
  ::execve(job_shell(), c_strings(argv).data(), c_strings(environment.entries()).data());
  return fail_errno("cannot run {}", job_shell());
}

std::string report_of(const protocol::Start& start, const RunProgress& progress, protocol::Time began) {
  const protocol::RunEnd end = progress.end.value_or(protocol::RunEnd{});
  const bool is_done = end.exit_code == 0 && end.reason.empty() && !end.was_told_to_end;
  const std::string outcome = is_done         ? "Successfully completed."
                              : end.exit_code ? formatted("Exited with exit code {}.", *end.exit_code)
                                              : "Exited.";
  return formatted(
      "\n{:-<60}\nSender: nodeward <{}>\nJob <{}> was executed on host <{}>, in queue <{}>, as user "
      "<{}>.\n\n{}{}\n\n"
      "Resource usage summary:\n\n    CPU time :    {:.2f} sec.\n    Max Memory :  {:.0f} MB\n    Run time : "
      "   {:.0f} sec.\n\n"
      // Tools look for this heading. The output was written as the job ran, so it cannot come after it.
      "The output (if any) follows:\n\nPS: Read the lines above this report for the output of this job.\n",
      "", start.host, to_string(start.control.run.job), start.host, start.submission.spec.queue,
      start.submission.owner.account.name, end.reason.empty() ? "" : end.reason + ".\n",
      end.had_daemons ? formatted("{}\n{}", protocol::kDaemonsKilled, outcome) : outcome,
      progress.usage.cpu_seconds.value_or(0), progress.usage.memory_mb.value_or(0),
      std::max(0.0, to_seconds(end.time - began)));
}

}  // namespace

Error become_job(const RunSpec& run_spec) { return run_job(run_spec).error(); }

pid_t finish_output(const RunSpec& run_spec, const RunProgress& progress, protocol::Time began,
                    const Spool& spool, int control) {
  const protocol::Start& start = run_spec.start;
  const protocol::JobSpec& spec = start.submission.spec;
  const bool reports = spec.wants_report && !spec.output.path.empty() && spec.output.path != "/dev/null";
  if (start.role != Role::job || (!reports && run_spec.spooled_output.empty())) return 0;
  const auto finish_run = [&] {
    if (struct stat status{}; ::lstat(run_spec.spooled_output.c_str(), &status) == 0 && status.st_size == 0)
      ::unlink(run_spec.spooled_output.c_str());
    if (!reports) return;
    const std::string path = job_path(spec.output.path, spec, start.control.run.job, start.shares);
    const Fd file{::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY)};
    static_cast<void>(write_all(file.get(), report_of(start, progress, began)));
  };
  // The shepherd depends on the spool's file system anyway.
  if (start.submission.owner.account.uid == ::geteuid() &&
      run_spec.spooled_output.starts_with(spool.directory() + "/")) {
    finish_run();
    return 0;
  }
  const pid_t child = ::fork();
  if (child != 0) return child;
  // If this process hangs, it must not keep the run's FIFO open.
  ::close(control);
  if (become_user(start.submission.owner.account)) finish_run();
  ::_exit(0);
}

}  // namespace nodeward::runner
