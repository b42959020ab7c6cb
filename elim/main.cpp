#include <sys/auxv.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/cadence.hpp"
#include "elim/problem_log.hpp"
#include "elim/process_state.hpp"
#include "elim/run.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::elim {
namespace {

constexpr int kBadInput = 2;

constexpr auto kOptions = std::to_array<Option>({
    {"interval", 0, "SECONDS", "fixed time between lines (default: nodeward.conf, else lsf.shared, else 60)"},
    {"count", 0, "N", "stop after N lines"},
    {"config", 0, "FILE", "settings (default: nodeward.conf in /etc/nodeward and in $LSF_ENVDIR)"},
    {"root", 0, "DIR", "read DIR/proc and DIR/sys"},
    {"explain", 0, "", "measure once, then show each device: its class, whether it counts, and why"},
    {"replay", 0, "", "print a line for each consecutive pair of captured roots"},
});

constexpr Command kCommand{.name = "elim.disk",
                           .introduction =
                               "Usage: elim.disk [OPTION]...\n"
                               "       elim.disk [OPTION]... --replay DIR1 DIR2...\n"
                               "Reports disk load to LSF, as lines such as `2 diskut 12.5 ssdut 0.0`.",
                           .options = kOptions,
                           .closing =
                               "Copy it into $LSF_SERVERDIR. For volclava and OpenLava name it `elim`; it "
                               "then also runs the elim.*\n"
                               "programs beside it. Exit status: 0 when stopped, 1 after a failed write, 2 "
                               "for bad usage or settings,\n"
                               "$ELIM_ABORT_VALUE when the LIM asks for none of its indices."};

std::vector<std::string> siblings_to_run(const std::string& invoked_as, const Environment& environment) {
  if (base_name(invoked_as) != "elim" || environment.find(kSupervisedVariable)) return {};
  // The path that exec was given, because `elim` may be a link to a file kept elsewhere.
  const auto* const path =
      reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
  const auto directory = real_path(directory_name(path));
  return directory ? find_siblings(*directory) : std::vector<std::string>{};
}

// A LIM gives the site's one ELIMARGS to every ELIM, so they may be meant for another program.
Result<Arguments> read_own_arguments(const std::vector<std::string>& argv, const Environment& environment,
                                     const Warn& warn) {
  Result<Arguments> arguments = read_arguments(kCommand, argv);
  if (Lim::detect(environment).kind == Lim::Kind::none || (arguments && arguments->has("replay")))
    return arguments;
  if (arguments && arguments->operands.empty()) return arguments;
  warn(formatted("ignoring the arguments {}, which seem to be ELIMARGS for another ELIM",
                 quote(join(std::span{argv}.subspan(1), " "))));
  return Arguments{};
}

Result<int> run(const std::vector<std::string>& argv, const Warn& warn) {
  const Environment environment = Environment::of_this_process();
  const Arguments arguments = NW_TRY(read_own_arguments(argv, environment, warn));
  if (const auto text = help_or_version(kCommand, arguments)) return print(*text) ? 0 : 1;

  Result<RunPlan> made = make_run_plan(arguments, environment, warn);
  if (!made && Lim::detect(environment).kind != Lim::Kind::none && !arguments.has("replay")) {
    warn(made.error().message + "; ignoring the arguments, which may be ELIMARGS for another ELIM");
    made = make_run_plan({}, environment, warn);
  }
  const RunPlan plan = NW_TRY(std::move(made));
  const Duration interval =
      arguments.has("interval") ? plan.interval : Cadence::first_interval(plan.interval);
  const int status = NW_TRY(arguments.has("explain") || arguments.has("replay")
                                ? inspect(plan, arguments.has("explain"), interval, warn)
                                : serve(plan, siblings_to_run(argv.front(), environment), environment, warn));
  const bool tells_of_mistakes = plan.lim.kind == Lim::Kind::none && !plan.config.mistakes.empty();
  return status == 0 && tells_of_mistakes ? kBadInput : status;
}

}  // namespace
}  // namespace nodeward::elim

int main(int argc, char** argv) {
  using namespace nodeward;
  elim::occupy_standard_descriptors();
  elim::take_over_signals();
  elim::ProblemLog log{std::string{elim::kCommand.name}};
  const Warn warn = [&](std::string_view message) { log.report(message, Clock::now()); };
  const Result<int> status = elim::run({argv, argv + argc}, warn);
  if (!status) warn(status.error().message);
  return status ? *status : elim::kBadInput;
}
