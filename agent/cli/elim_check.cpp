#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "agent/cli/site_options.hpp"
#include "agent/cli/verb.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/ops/elim_check/trial.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::cli {
namespace {

constexpr Duration kLongestWatch = std::chrono::seconds{90};
constexpr int kMaxLinesShown = 5;

constexpr auto kElimCheckOptions = std::to_array<Option>({
    {"seconds", 0, "N", "watch for this long (default: until the second report, at most 90 s)"},
    {"stderr", 0, "", "let the program's stderr through; volclava and OpenLava close it"},
    kConfOption,
});

// The caller's own values stand, so that any host's or master's case can be tried.
Environment lims_environment(Environment environment, const settings::SiteResources& site,
                             const site::SiteHints& hints) {
  std::vector<std::string_view> dynamic;
  for (const auto& [name, resource] : site.resources) {
    if (resource.interval) dynamic.push_back(name);
  }
  if (!dynamic.empty() && !environment.find("LSF_RESOURCES"))
    environment.set("LSF_RESOURCES", join(dynamic, " "));
  if (!environment.find("LSF_MASTER")) environment.set("LSF_MASTER", "N");
  if (!environment.find("ELIM_ABORT_VALUE"))
    environment.set("ELIM_ABORT_VALUE", std::to_string(elim::kUsualAbortStatus));
  // This variable would hide a missing flush.
  environment.unset("PYTHONUNBUFFERED");
  const Result<site::Installation> lsf = find_installation(hints, environment);
  if (!lsf) return environment;
  environment.set("LSF_ENVDIR", directory_name(lsf->conf.path));
  if (lsf->server_directory) environment.set("LSF_SERVERDIR", *lsf->server_directory);
  if (lsf->scheduler && *lsf->scheduler != settings::SchedulerKind::ibm_lsf &&
      !environment.find("LS_ELIM_RESOURCES"))
    environment.set("LS_ELIM_RESOURCES", environment.get("LSF_RESOURCES"));
  return environment;
}

Answer verdict(const elim_check::ElimJudge& judge, Duration watched, bool knows_site) {
  std::string text;
  for (const elim_check::Breach& each : judge.breaches()) {
    text += formatted("{}: {}{}\n        {}\n", each.is_certain ? "breach" : "unwise", each.what,
                      each.times > 1 ? formatted(" ({} times)", each.times) : "", each.effect);
  }
  const auto breaches = std::ranges::count(judge.breaches(), true, &elim_check::Breach::is_certain);
  const std::string outcome = breaches > 0 ? formatted("{} breach{}", breaches, breaches > 1 ? "es" : "")
                              : judge.report_count() > 0 ? "no breach"
                                                         : "nothing to check";
  text += formatted("{} in {:.0f} s: {}.{}\n",
                    counted(static_cast<std::size_t>(judge.report_count()), "report"), to_seconds(watched),
                    outcome, knows_site ? "" : " No lsf.shared was found, so names were not looked up.");
  if (breaches == 0 && judge.report_count() == 1)
    text += "Whether it goes on reporting was not seen; give more --seconds.\n";
  return {text, breaches > 0 || judge.report_count() == 0 ? kNo : kYes};
}

Result<Answer> elim_check(const Arguments& arguments, const Environment& environment) {
  if (arguments.operands.empty()) return fail("no program given; see nodeward elim-check --help");
  const site::SiteHints hints = NW_TRY(read_hints(arguments));
  const Environment variables = site_environment(hints, environment);
  const settings::SiteResources site = settings::SiteResources::read(syntax::SiteFiles{variables});
  if (arguments.has("conf") && site.resources.empty())
    return fail("--conf {} leads to no lsf.shared that declares a resource", printable(hints.conf_directory));
  const auto seconds = arguments.last("seconds");
  int lines_shown = 0;
  elim_check::Trial trial{
      .argv = arguments.operands,
      .environment = lims_environment(environment, site, hints),
      .limit = seconds ? NW_TRY(settings::parse_seconds(*seconds).within("--seconds")) : kLongestWatch,
      .ends_early = !seconds,
      .keeps_stderr = arguments.has("stderr"),
      .on_output = [&](std::string_view bytes, Duration now) {
        for (; !bytes.empty() && lines_shown < kMaxLinesShown; ++lines_shown)
          static_cast<void>(
              print(formatted("{:6.1f} s  {}\n", to_seconds(now), quote(take_until(bytes, '\n')))));
      }};
  std::string& program = trial.argv.front();
  program = absolute_path(program);
  struct stat status {};
  if (::stat(program.c_str(), &status) != 0) return fail_errno("{}", printable(program));
  if (!S_ISREG(status.st_mode)) return fail("{} is not a file", printable(program));
  if (const Result<> trusted = check_only_administrators_can_change(program, site.administrators);
      !trusted && ::geteuid() == 0)
    return fail("{}; root will not run it, so check it as another user", trusted.error().message);

  NW_TRY(print(formatted("Running {} as a LIM would, for up to {:g} s; Ctrl-C cuts that short.\n",
                         printable(program), to_seconds(trial.limit))));
  elim_check::ElimJudge judge{site};
  const Duration watched = NW_TRY(run_trial(trial, judge));
  return verdict(judge, watched, !site.resources.empty());
}

}  // namespace

constexpr Verb kElimCheck{
    .summary = "run any ELIM as a LIM would, and name each breach of the protocol",
    .command =
        {.name = "nodeward elim-check",
         .introduction =
             "Usage: nodeward elim-check [OPTION]... PROGRAM [ARGUMENT]...\n"
             "Runs an ELIM as a LIM would, and checks its lines, their timing, and that it ends on SIGTERM.\n"
             "Then it runs it once more, to see that it ends when a write fails.",
         .options = kElimCheckOptions,
         .closing =
             "LSF_RESOURCES (default: what lsf.shared declares), LSF_MASTER (N) and ELIM_ABORT_VALUE (97) "
             "are\n"
             "passed on if set. Exit status: 0 if it reported with no breach, 1 if not, 2 for bad usage.",
         .options_end_at_first_operand = true},
    .run = elim_check,
    .status_on_error = kBadInput,
    .takes_operands = true};

}  // namespace nodeward::cli
