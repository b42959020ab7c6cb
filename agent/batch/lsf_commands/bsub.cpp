#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/dispatcher_environment.hpp"
#include "agent/batch/lsf_commands/esub.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/protocol/frame.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBsubFlags = std::to_array<Flag>({
    {"q", "QUEUE", "the queue"},
    {"J", "NAME", "a name; name[1-100]%10 makes an array that runs 10 at once"},
    {"n", "MIN[,MAX]", "job slots"},
    {"R", "STRING", "resource requirements; may be repeated"},
    {"m", "HOSTS", "candidate hosts, groups or units; name+N prefers, name! starts there"},
    {"hostfile", "FILE", "exactly these hosts: lines of `host [slots]`"},
    {"x", "", "hosts with no other job"},
    {"o", "FILE", "append the output; %J is the job's id and %I its index"},
    {"oo", "FILE", "overwrite it"},
    {"e", "FILE", "append stderr (default: with the output)"},
    {"eo", "FILE", "overwrite it"},
    {"i", "FILE", "stdin"},
    {"cwd", "DIR", "the working directory"},
    {"env", "LIST", "all (default), none, or such as \"all, ~SECRET, MODE=fast\""},
    {"W", "[H:]M", "run limit"},
    {"M", "SIZE", "memory limit on each host (KB, unless a unit is given or configured)"},
    {"w", "CONDITION", "wait for done(ID), ended(ID), exit(ID) or started(ID), with && || !"},
    {"b", "[[[Y:]M:]D:]H:M", "start no earlier"},
    {"H", "", "hold until bresume"},
    {"r", "", "run it again if its host is restarted"},
    {"rn", "", "do not, whatever the queue says"},
    {"K", "", "wait for the end, and exit with the job's code"},
    {"a", "NAME", "also run esub.NAME"},
    {"P", "PROJECT", "a label"},
    {"g", "/GROUP", "a label"},
    {"G", "GROUP", "accepted"},
    {"Jd", "TEXT", "accepted"},
    {"We", "[H:]M", "accepted"},
    {"N", "", "keep the job's report out of its output"},
    {"Ne", "", "accepted; no mail is sent"},
    {"B", "", "accepted; no mail is sent"},
    {"u", "ADDRESS", "accepted; no mail is sent"},
    {"notify", "EVENTS", "accepted; no mail is sent"},
});

constexpr std::string_view kOtherBsubFlags =
    "alloc_flags app ar C c clusters cn_cu cn_mem core_isolation csm D data datachk datagrp E Ep eptl ext "
    "extsched F f "
    "freq gpu hl I Ip IS ISp ISs Is IX is jobaff jsdl jsdl_strict jsm json k L ln_mem ln_slots Lp mig "
    "network nnodes "
    "outdir p pack ptl Q rcacct rnc S s sla smt sp stage step_cgroup T t ti tty U ul v wa wt XF yaml Zs";

// The daemon may be restarted meanwhile, and the job runs on.
Result<Output> await_end(const Environment& environment, std::int64_t number) {
  static_cast<void>(write_all(STDERR_FILENO, "<<Waiting for dispatch ...>>\n"));
  const Result<protocol::JobList> ended = net::ask_patiently<protocol::JobList>(
      environment, protocol::AwaitJob{number}, std::chrono::minutes{10});
  if (!ended || ended->jobs.empty())
    return Output{.err = formatted("Cannot wait for the job: {}\n", ended ? "" : ended.error().message),
                  .status = kRefused};
  const protocol::Job& job = ended->jobs.front().job;
  const int code = job.exit_code.value_or(0);
  return Output{
      .err = formatted("{}{}<<Job is finished>>\n", job.exit_reason, job.exit_reason.empty() ? "" : "\n"),
      .status = job.state == protocol::Job::State::done ? 0
                : code != 0                             ? code
                                                        : 126};
}

Result<Output> bsub(const Arguments& given, const Environment& own_environment) {
  protocol::Payload payload{
      .text = shell_command(given.operands), .is_script = given.operands.empty(), .umask = ::umask(0)};
  ::umask(payload.umask);
  if (payload.is_script) {
    if (::isatty(STDIN_FILENO) != 0) complain("bsub", "type the job's commands, then Ctrl-D");
    payload.text =
        NW_TRY(syntax::decode_script(
                   NW_TRY(read_all(STDIN_FILENO, protocol::kLargestRequestBytes).within("The script")))
                   .within("The script"));
  }
  Arguments arguments = payload.is_script ? NW_TRY(with_directives(payload.text, given)) : given;
  if (own_environment.find("BSUB_CHK_RESREQ")) {
    NW_TRY(resreq::parse_requirement(arguments.all("R")));
    return Output{"Resource requirement string is valid.\n"};
  }
  Environment environment = own_environment;
  const Environment site = with_dispatcher_environment(own_environment);
  const syntax::SiteFiles files{site};
  NW_TRY(run_esubs(files, payload.text.substr(0, 4096), arguments, environment));
  protocol::Submit job = NW_TRY(
      job_of(arguments, std::move(payload), environment, NW_TRY(current_directory()), protocol::time_now()));
  if (!job.spec.array.empty() && given.operands.size() > 1)
    job.payload.text = with_index_expanded(job.payload.text);
  job.spec.wants_report &= !equal_ignoring_case(files.parameter("LSB_JOB_REPORT_MAIL"), "N");

  const bool names_queue = !job.spec.queue.empty();
  const protocol::Submitted submitted =
      NW_TRY(net::ask<protocol::Submitted>(own_environment, std::move(job)));
  const std::string line = formatted("Job <{}> is submitted to {}queue <{}>.\n", submitted.number,
                                     names_queue ? "" : "default ", submitted.queue);
  if (!arguments.has("K")) return Output{line};
  static_cast<void>(print(line));
  return await_end(own_environment, submitted.number);
}

std::string not_submitted(const Error& error) {
  if (error.code == ECONNRESET) return error.message + ". The job may have been submitted; see bjobs.";
  return error.message + (contains(error.message, '\n') ? "\n" : ". ") + "Job not submitted.";
}

}  // namespace

constexpr LsfCommand kBsub{.name = "bsub",
                           .operands = "[COMMAND]...",
                           .summary = "Submits a command, or a script from stdin with its #BSUB lines",
                           .flags = kBsubFlags,
                           .run = bsub,
                           .unsupported = kOtherBsubFlags,
                           .operands_end_options = true,
                           .explain = not_submitted};

}  // namespace nodeward::lsf_commands
