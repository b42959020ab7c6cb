#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/command_words.hpp"
#include "agent/batch/lsf_commands/dispatcher_environment.hpp"
#include "agent/batch/lsf_commands/esub.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/protocol/frame.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBsubFlags = std::to_array<Flag>({
    {"q", "QUEUES", "the queue; of several, the first that accepts the job"},
    {"J", "NAME", "a name; name[1-100]%10 makes an array that runs 10 at once"},
    {"n", "MIN[,MAX]", "job slots"},
    {"nnodes", "N", "that many whole hosts; with -n, those slots are spread evenly over them"},
    {"sp", "N", "priority in its queue: a higher one goes first (default 50)"},
    {"R", "STRING", "resource requirements; may be repeated"},
    {"gpu", "KEYS", "whole GPUs: - for one, or such as num=2, num=1/task or num=1:aff=no"},
    {"m", "HOSTS", "candidate hosts, groups or units; name+N prefers, name! starts there"},
    {"hostfile", "FILE", "exactly these hosts: lines of `host [slots]`"},
    {"x", "", "hosts with no other job"},
    {"o", "FILE", "append the output; %J is the job's id, %I its index and %H its host"},
    {"oo", "FILE", "overwrite it"},
    {"e", "FILE", "append stderr (default: with the output)"},
    {"eo", "FILE", "overwrite it"},
    {"i", "FILE", "stdin"},
    {"cwd", "DIR", "the working directory"},
    {"env", "LIST", "all (default), none, or such as \"all, ~SECRET, MODE=fast\"; may be repeated"},
    {"L", "SHELL", "take the environment from that login shell instead"},
    {"W", "[H:]M", "run limit; 0 means less than a minute"},
    {"wa", "SIGNAL", "send that signal before the run limit"},
    {"wt", "[H:]M", "that long before it"},
    {"M", "SIZE", "memory limit on each host (MB, unless a unit is given or configured); SIZE! is strict"},
    {"c", "[H:]M", "CPU time limit"},
    {"C", "SIZE", "the largest core file of each process"},
    {"w", "CONDITION",
     "wait for done(ID), ended(ID), exit(ID), started(ID) or numdone(ID, > N), with && || !"},
    {"ti", "", "end the job as soon as that condition can never hold"},
    {"b", "[[[Y:]M:]D:]H:M", "start no earlier"},
    {"H", "", "hold until bresume"},
    {"r", "", "run it again if its host is restarted"},
    {"rn", "", "do not, whatever the queue says"},
    {"K", "", "wait for the end, and exit with the job's code"},
    {"a", "NAME[(ARG,...)]", "also run esub.NAME"},
    {"P", "PROJECT", "a label"},
    {"g", "/GROUP", "a label"},
    {"G", "GROUP", "a label"},
    {"Jd", "TEXT", "a description"},
    {"We", "[H:]M", "an estimate of the run time, which is only shown"},
    {"N", "", "keep the job's report out of its output"},
    {"Ne", "", "gets a warning: no mail is sent"},
    {"B", "", "gets a warning: no mail is sent"},
    {"u", "ADDRESS", "gets a warning: no mail is sent"},
    {"notify", "EVENTS", "gets a warning: no mail is sent"},
});

constexpr std::string_view kOtherBsubFlags =
    "alloc_flags app ar clusters cn_cu cn_mem core_isolation csm D data datachk datagrp E Ep eptl ext "
    "extsched F f freq hl I Ip IS ISp ISs Is IX is jobaff jsdl jsdl_strict jsm json k ln_mem ln_slots Lp "
    "mig network outdir p pack ptl Q rcacct rnc S s sla smt stage step_cgroup T t tty U ul v XF yaml Zs";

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

Result<std::optional<ScriptFile>> script_of(const Arguments& given, const syntax::SiteFiles& files,
                                            const Environment& environment) {
  if (!given.operands.empty()) {
    const Result<bool> parses = syntax::parse_yes_or_no(files.parameter("LSB_BSUB_PARSE_SCRIPT"));
    return script_named_by(given.operands, parses ? std::optional{*parses} : std::nullopt, environment);
  }
  if (::isatty(STDIN_FILENO) != 0) complain("bsub", "type the job's commands, then Ctrl-D");
  const std::string bytes =
      NW_TRY(read_all(STDIN_FILENO, protocol::kLargestRequestBytes).within("The script"));
  return std::optional{ScriptFile{NW_TRY(syntax::decode_script(bytes).within("The script")), true}};
}

void warn_of_mail(const Arguments& arguments) {
  std::vector<std::string> options;
  for (const char* name : {"B", "Ne", "u", "notify"}) {
    if (arguments.has(name)) options.push_back(formatted("-{}", name));
  }
  if (!options.empty())
    complain("bsub",
             formatted("warning: nodeward sends no mail, so {} will do nothing", join(options, " and ")));
}

Result<Output> bsub(const Arguments& given, const Environment& own_environment) {
  const Environment site = with_dispatcher_environment(own_environment);
  const syntax::SiteFiles files{site};
  const std::optional<ScriptFile> script = NW_TRY(script_of(given, files, own_environment));
  const bool is_script = script && script->is_the_job;
  protocol::Payload payload{.text = is_script ? script->text : job_command(given.operands),
                            .is_script = is_script,
                            .umask = ::umask(0)};
  ::umask(payload.umask);
  Arguments arguments = NW_TRY(with_directives(script ? std::string_view{script->text} : "", given));
  if (own_environment.find("BSUB_CHK_RESREQ")) {
    NW_TRY(resreq::parse_requirement(requirements_of(arguments)));
    return Output{"Resource requirement string is valid.\n"};
  }
  Environment environment = own_environment;
  NW_TRY(run_esubs(files, payload.text.substr(0, 4096), arguments, environment));
  protocol::Submit job = NW_TRY(
      job_of(arguments, std::move(payload), environment, NW_TRY(current_directory()), protocol::time_now()));
  job.spec.wants_report &= !equal_ignoring_case(files.parameter("LSB_JOB_REPORT_MAIL"), "N");

  const bool names_queue = !job.spec.queue.empty();
  const protocol::Submitted submitted =
      NW_TRY(net::ask<protocol::Submitted>(own_environment, std::move(job)));
  warn_of_mail(arguments);
  for (const std::string& warning : submitted.warnings) complain("bsub", "warning: " + printable(warning));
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

constexpr LsfCommand kBsub{
    .name = "bsub",
    .operands = "[COMMAND... | FILE]",
    .summary = "Submits a command, or a script from a file or stdin with its #BSUB lines",
    .flags = kBsubFlags,
    .run = bsub,
    .unsupported = kOtherBsubFlags,
    .operands_end_options = true,
    .explain = not_submitted};

}  // namespace nodeward::lsf_commands
