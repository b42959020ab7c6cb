#include "agent/cli/why_elsewhere.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::cli {

Result<Answer> ask_elsewhere(const std::string& job, const std::string& options,
                             const std::optional<std::string>& scheduler_name,
                             const Environment& environment) {
  constexpr std::string_view kWhyNone =
      "It has none for a job of a few seconds or of another user, or where nodewardd was not running.";
  const settings::SchedulerKind kind = NW_TRY(backends::choose_scheduler(scheduler_name, environment));
  const auto scheduler = backends::make_scheduler(
      kind, {{backends::scheduler_environment(environment), std::chrono::seconds{20}}});
  Result<std::vector<std::string>> hosts = scheduler->hosts_of(job);
  if (!hosts)
    return fail(
        "this host has no account of job {}, and the scheduler does not tell where it ran: {}\nRun this on "
        "the job's host.",
        job, hosts.error().message);
  if (hosts->empty()) return fail("job {} has not started", job);
  std::erase_if(*hosts, [](const std::string& host) { return syntax::same_host(host, this_host_name()); });
  if (hosts->empty())
    return fail("job {} ran here, but nodeward has no account of it that you may read. {}", job, kWhyNone);

  const std::string& host = hosts->front();
  const std::string arguments = formatted("why --here {}{}", options, shell_word(job));
  const std::string own_directory = directory_name(read_link("/proc/self/exe").value_or("/usr/bin/"));
  const std::string others =
      hosts->size() > 1
          ? formatted("It also ran on {}.", backends::compress_hosts(std::span{*hosts}.subspan(1)))
          : "";
  const Result<ProgramResult> reply = scheduler->run_now(
      host, formatted("PATH=$PATH:{} nodeward {}\n", shell_word(own_directory), arguments));
  if (reply && reply->status == 0) {
    if (!others.empty()) complain("nodeward", others);
    Answer answer;
    for (const std::string_view line : split(reply->output, '\n')) answer.text += printable(line) + "\n";
    return answer;
  }
  if (reply && reply->status == kNo)
    return fail("job {} ran on {}, but nodeward has no account of it there that you may read. {}", job,
                printable(host), kWhyNone);
  const std::string by_ssh = formatted("ssh {} nodeward {}", shell_word(host),
                                       contains(job, '[') ? "\"" + arguments + "\"" : arguments);
  const std::string by_job = is_lsf(kind)
                                 ? formatted("bsub -I -m {} nodeward {}", shell_word(host), arguments)
                             : kind == settings::SchedulerKind::slurm
                                 ? formatted("srun -w {} nodeward {}", shell_word(host), arguments)
                                 : "";
  return fail("job {} ran on {}, which cannot be asked from here ({}). {}Run:\n  {}{}", job, printable(host),
              reply ? reply->complaint() : reply.error().message, others.empty() ? "" : others + " ",
              printable(by_ssh), by_job.empty() ? "" : "\nor:\n  " + printable(by_job));
}

}  // namespace nodeward::cli
