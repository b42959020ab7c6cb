#include "agent/cores/bind/starter.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/launch.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/task_environment.hpp"

namespace nodeward::bind {
namespace {

// After this the wrapper dies of SIGALRM and the job runs unbound. A file on a dead server may hold it up.
constexpr unsigned kTimeLimitSeconds = 20;

// The command that makes `shell` read its job file again. Empty where that would not be safe.
std::optional<std::string> restart_command(pid_t shell) {
  const std::string command_line = read_file(formatted("/proc/{}/cmdline", shell)).value_or("");
  const std::vector<std::string_view> argv = split(command_line, '\0');
  const auto program = real_path(formatted("/proc/{}/exe", shell));
  const auto wrapper = real_path("/proc/self/exe");
  // A pipe, as in `sh /dev/stdin`, has no real path. Reading it would take the job's text from the shell.
  const auto job_file = argv.size() < 2 ? std::nullopt : real_path(std::string{argv[1]});
  if (!program || !wrapper || !job_file || job_file->starts_with("/dev/") ||
      !is_restartable_job_file(read_file(*job_file).value_or("")))
    return std::nullopt;
  std::string command =
      formatted("exec {} --starter {} -- {}", shell_word(*wrapper), shell, shell_word(*program));
  for (const std::string_view argument : argv) command += " " + shell_word(argument);
  return command + "\n";
}

std::string commands_to_change(const Environment& before, const Environment& after) {
  std::string commands;
  for (std::string_view entry : before.entries()) {
    const std::string_view name = take_until(entry, '=');
    if (before.find(name) && !after.find(name)) commands += formatted("unset {}\n", shell_word(name));
  }
  for (std::string_view entry : after.entries()) {
    if (contains(before.entries(), entry)) continue;
    const std::string_view name = take_until(entry, '=');
    commands += formatted("export {}={}\n", name, shell_word(entry));
  }
  return commands;
}

}  // namespace

bool is_restartable_job_file(std::string_view text) {
  constexpr std::string_view kUserPart = "\n# LSBATCH: User input\n";
  const std::size_t user_part = text.find(kUserPart);
  const std::size_t starter = text.find("/starter.sh", user_part);
  if (starter == std::string_view::npos) return false;
  const std::size_t line = text.rfind('\n', starter) + 1;
  std::vector<std::string_view> before = words(text.substr(line, starter + 1 - line));
  before.pop_back();  // the starter's directory
  // Before a script's line, LSF has only written that script to a file.
  std::string_view rest = text.substr(line);
  const bool comes_first =
      line == user_part + kUserPart.size() || take_until(rest, '\n').ends_with("FILENAME.shell");
  return comes_first && (join(before, " ") == "if test -r" || join(before, " ") == ".");
}

Result<std::string> bind_job_shell(pid_t shell, BindOptions choices, const Environment& inherited,
                                   const Warn& warn) {
  ::alarm(kTimeLimitSeconds);
  Environment environment = inherited;
  withdraw_submitters_binding(environment);
  if (const std::string affinity = environment.get(kAffinityVariable); !trim(affinity).empty())
    environment.set(kJobAffinityVariable, affinity);

  choices.job_shell = shell;
  if (!NW_TRY(bind_for_job_shell(choices, environment, warn)))
    return commands_to_change(inherited, environment);
  NW_TRY(bind_cpus(NW_TRY(cpu_mask_of(0)), shell));

  if (spans_hosts(environment) && !environment.find(kJobHostFileVariable)) {
    warn(
        "this job has several hosts, and is bound only on the first. To bind every rank, start each through "
        "nodeward-bind; see nodeward-bind(1)");
  }
  const std::optional<std::string> restart = restart_command(shell);
  if (!restart) {
    warn("cannot recognise the job file, so the job is bound to its CPUs but gets no memory policy");
    withdraw_memory_policy(environment);
  }
  if (!restart || !exported_memory_policy(environment)) return commands_to_change(inherited, environment);

  // The job file begins by running these variables as commands, which copy the job's files.
  for (const std::string_view name : {"LSB_RCP1", "LSB_RCP2", "LSB_RCP3"}) environment.unset(name);
  mark_as_bound(environment, shell);
  return commands_to_change(inherited, environment) + *restart;
}

Error restart_job_shell(const std::vector<std::string>& shell, const Environment& environment,
                        const Warn& warn) {
  if (const auto task = exported_memory_policy(environment)) {
    if (const Result<> bound = bind_memory(task->policy, task->nodes); !bound)
      warn(bound.error().message + "; running without a memory policy");
  }
  ::execv(shell.front().c_str(), c_strings(std::span{shell}.subspan(1)).data());
  return fail_errno("cannot run {}", quote(shell.front()));
}

}  // namespace nodeward::bind
