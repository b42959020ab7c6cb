#include <unistd.h>

#include <array>
#include <limits>

#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/dry_run.hpp"
#include "agent/cores/bind/launch.hpp"
#include "agent/cores/bind/starter.hpp"

namespace nodeward::bind {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {"resreq", 'R', "STRING", "the requirement (default: $NODEWARD_AFFINITY, else $LSB_EFFECTIVE_RSRCREQ)"},
    {"tasks", 'n', "N", "tasks on this host (default: the launcher's, else this host's slots, else 1)"},
    {"rank", 0, "K", "bind as task K, from 0 (default: the launcher's, else as all tasks together)"},
    {"spawn", 0, "", "start all N tasks, forward signals, and return the first failure"},
    {"on-full", 0, "ACTION", "when the cores are taken: fail (default), wait or unbound"},
    {"job-distribute", 0, "HOW", "among other jobs: pack, balance or any (default: JOB_DISTRIBUTE_ON_HOST)"},
    {"near", 0, "KIND",
     "cores beside each task's gpu, nic or gpu,nic; :strict takes no others ($NODEWARD_NEAR)"},
    {"own-gpus", 0, "", "with --near gpu: hide the other tasks' GPUs ($NODEWARD_OWN_GPUS)"},
    {"hbm", 0, "HOW", "use the high-bandwidth memory beside the cores: prefer or only ($NODEWARD_HBM)"},
    {"pin-threads", 0, "", "pin each OpenMP thread to one core (default: $NODEWARD_PIN_THREADS, else no)"},
    {"starter", 0, "PID",
     "for starter.sh: bind the job's shell PID, and print the commands that it must run"},
    {"dry-run", 0, "", "show the plan; claim and run nothing"},
    {"json", 0, "", "with --dry-run: print JSON"},
    {"topology", 0, "MACHINE", "with --dry-run: an hwloc XML file, or such as 'pack:2 [numa] core:8 pu:2'"},
    {"busy", 0, "CPULIST", "with --dry-run: treat these CPUs as taken"},
});

constexpr Command kCommand{
    .name = "nodeward-bind",
    .introduction =
        "Usage: nodeward-bind [-R STRING] [-n N] [OPTION]... [--] COMMAND...\n"
        "       nodeward-bind -R STRING [-n N] --dry-run [OPTION]...\n"
        "Claims free cores, binds to them and to their memory as an LSF affinity string says, and runs "
        "COMMAND.\n"
        "Where the scheduler has placed the job ($LSB_AFFINITY_HOSTFILE), its placement is used instead.",
    .options = kOptions,
    .closing =
        "Examples:\n"
        "  nodeward-bind -R 'affinity[core(4):membind=localprefer:distribute=pack]' ./solver\n"
        "  mpirun --bind-to none nodeward-bind -R 'affinity[core:distribute=balance]' ./mpi_solver\n"
        "  mpirun --bind-to none nodeward-bind --near gpu ./gpu_solver\n"
        "Exit status: the command's; 125 if the wrapper fails, 126 if the command cannot run, 127 if it is\n"
        "not found. NODEWARD_LEDGER=DIR moves the ledger of claims.",
    .options_end_at_first_operand = true};

Result<BindOptions> read_bind_options(const Arguments& arguments) {
  BindOptions choices{.requirements = arguments.all("resreq"),
                      .tasks = NW_TRY(arguments.integer("tasks", 1, kMaxTasks)),
                      .spawns = arguments.has("spawn"),
                      .pins_threads = arguments.has("pin-threads"),
                      .near = arguments.last("near"),
                      .hbm = arguments.last("hbm"),
                      .shows_own_gpus = arguments.has("own-gpus")};
  // A mistake in these options is an error even under --on-full unbound.
  NW_TRY(
      LocalityOptions::parse(choices.near.value_or("gpu"), choices.hbm.value_or(""), choices.shows_own_gpus));
  if (const auto rank = NW_TRY(arguments.integer("rank", 0, kMaxTasks - 1)))
    choices.rank = static_cast<std::size_t>(*rank);
  if (choices.rank && choices.spawns) return fail("--spawn starts every rank, so it does not go with --rank");
  if (const auto name = arguments.last("job-distribute"))
    choices.between_jobs = NW_TRY(resreq::parse_distribution(*name).within("--job-distribute"));
  return choices;
}

Result<OnFull> read_on_full(const Arguments& arguments) {
  static constexpr auto kActions = std::to_array<std::string_view>({"fail", "wait", "unbound"});
  const std::string action = arguments.last("on-full").value_or("fail");
  const auto* const found = std::ranges::find(kActions, action);
  if (found == kActions.end())
    return fail("--on-full: unknown action {}{}", quote(action), suggest(action, kActions));
  return static_cast<OnFull>(found - kActions.begin());
}

Result<int> show(const std::string& text) {
  NW_TRY(print(text));
  return 0;
}

Result<int> run(const std::vector<std::string>& argv, const Warn& warn) {
  const Arguments arguments = NW_TRY(read_arguments(kCommand, argv));
  if (const auto text = help_or_version(kCommand, arguments)) return show(*text);
  const BindOptions choices = NW_TRY(read_bind_options(arguments));
  const OnFull on_full = NW_TRY(read_on_full(arguments));
  Environment environment = Environment::of_this_process();
  restore_variables_of_this_host(environment, ancestors_of_this_process);

  if (arguments.has("dry-run")) {
    const DryRun options{arguments.last("topology"),
                         NW_TRY(IdSet::parse(arguments.last("busy").value_or("")).within("--busy")),
                         arguments.has("json")};
    return show(NW_TRY(dry_run(options, choices, environment, warn)));
  }
  for (const std::string_view option : {"json", "topology", "busy"}) {
    if (arguments.has(option)) return fail("--{} needs --dry-run", option);
  }
  if (const auto shell = NW_TRY(arguments.integer("starter", 1, std::numeric_limits<pid_t>::max()))) {
    if (arguments.operands.empty()) return show(NW_TRY(bind_job_shell(*shell, choices, environment, warn)));
    if (arguments.operands.size() < 2 || *shell != ::getpid()) return fail("--starter takes no command");
    return restart_job_shell(arguments.operands, environment, warn);
  }
  if (arguments.operands.empty()) return fail("no command to run; see nodeward-bind --help");
  return launch(arguments.operands, choices, on_full, std::move(environment), warn);
}

}  // namespace
}  // namespace nodeward::bind

int main(int argc, char** argv) {
  using namespace nodeward;
  const Warn warn = [](std::string_view message) { complain(bind::kCommand.name, message); };
  const Result<int> status = bind::run({argv, argv + argc}, warn);
  if (!status) warn(status.error().message);
  return status ? *status : bind::kWrapperFailed;
}
