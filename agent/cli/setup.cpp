#include "agent/ops/setup/setup.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/layout.hpp"
#include "agent/cli/site_options.hpp"
#include "agent/cli/verb.hpp"
#include "agent/ops/site/program_file.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kSetupOptions = std::to_array<Option>({
    {"apply", 0, "", "make the changes; without it they are only shown"},
    {"indices", 0, "LIST", "indices to declare beside diskut and ssdut, or `all`"},
    {"bind", 0, "QUEUES", "also bind the jobs of these queues, or of `all`: the JOB_STARTER and any esub"},
    {"health", 0, "", "also declare the index faults, and keep new jobs off a host that has any"},
    {"interval", 0, "SECONDS", "the indices' interval in lsf.shared, from 15 (default 60)"},
    {"elim", 0, "FILE", "install this elim.disk, for the hosts that have its kind of processor"},
    {"remove", 0, "", "take out nodeward's lines and files, and keep all other edits"},
    {"backup-dir", 0, "DIR", "where to keep the old files (default: nodeward-backup beside lsf.conf)"},
    kConfOption,
    kServerDirOption,
    kLsfKindOption,
    kClusterOption,
});

Result<std::vector<std::string>> listed_words(const Arguments& arguments, std::string_view option) {
  const std::string text = replace_all(join(arguments.all(option), " "), ",", " ");
  const std::vector<std::string_view> found = words(text);
  if (found.empty() && arguments.has(option)) return fail("--{} names nothing", option);
  return std::vector<std::string>{found.begin(), found.end()};
}

Result<setup::SetupOptions> read_setup_options(const Arguments& arguments) {
  setup::SetupOptions options{.bound_queues = NW_TRY(listed_words(arguments, "bind"))};
  options.elim_file = arguments.last("elim").value_or("");
  options.avoids_sick_hosts = arguments.has("health");
  options.interval_seconds = NW_TRY(arguments.integer("interval", 15, 86400));
  const std::vector<std::string> asked = NW_TRY(listed_words(arguments, "indices"));
  std::vector<std::string_view> known{"all"};
  for (const elim::Index& index : elim::all_indices()) {
    known.push_back(index.name);
    if (index.by_default || contains(asked, index.name) || contains(asked, "all") ||
        (options.avoids_sick_hosts && index.name == health::kFaultsIndex))
      options.indices.push_back(&index);
  }
  for (const std::string& name : asked) {
    if (!contains(known, name)) return fail("unknown index {}{}", quote(name), suggest(name, known));
  }
  return options;
}

std::string describe_plan(const site::Installation& site, const setup::SetupPlan& plan) {
  std::string text = formatted("{}, configured in {}\n\n", facts_of(*site.scheduler).title,
                               printable(directory_name(site.conf.path)));
  for (const setup::Change& change : plan.changes) text += change.shown;
  if (plan.changes.empty()) text += "Nothing to change.\n";
  for (const std::string& note : plan.notes) text += formatted("\nNote: {}\n", note);
  return text;
}

Result<Answer> set_up_lsf(const Arguments& arguments, const Environment& environment) {
  const bool removes = arguments.has("remove");
  for (const char* option : {"bind", "indices", "health", "interval", "elim"}) {
    if (removes && arguments.has(option))
      return fail("--remove takes out everything, so it does not go with --{}", option);
  }
  const setup::SetupOptions options = NW_TRY(read_setup_options(arguments));
  site::SiteHints hints = NW_TRY(read_hints(arguments));
  if (arguments.has("elim")) {
    const site::ProgramFile given = site::ProgramFile::of(NW_TRY(read_file(options.elim_file, 64 * kMiB)));
    if (given.release.empty() || !elim::is_nodeward(options.elim_file))
      return fail("{} is not a whole elim.disk of release 0.3.0 or later; if it is a tarball, unpack it",
                  printable(options.elim_file));
    hints.processor = given.processor;
  }
  const site::Installation site = NW_TRY(site::find_installation(hints, environment));
  // /etc/lsf.conf is usually a link into the site's own tree.
  const std::string beside_conf = directory_name(real_path(site.conf.path).value_or(site.conf.path));
  const std::string all_backups =
      absolute_path(arguments.last("backup-dir").value_or(beside_conf + "/nodeward-backup"));
  const setup::SetupPlan plan =
      NW_TRY(removes ? setup::plan_removal(site, NW_TRY(setup::SetupHistory::read(all_backups)))
                     : setup::plan_setup(site, options));
  const std::string description = describe_plan(site, plan);
  if (plan.changes.empty()) return Answer{description};
  if (!arguments.has("apply"))
    return Answer{description + "\nNothing is changed yet. Add --apply to do this.\n"};

  NW_TRY(print(description));
  const std::string backups =
      formatted("{}/{}{}", all_backups, lsf_commands::local_time(std::time(nullptr), "%Y%m%d-%H%M%S"),
                removes ? setup::kRemovalSuffix : "");
  // On one line, because each asks a question, and would take a pasted next line for its answer.
  const std::string restart =
      formatted("Now restart, as {}:\n  {}", plan.restart_needs_root ? "root" : "the LSF administrator",
                join(plan.restart_commands, " && "));
  const Result<> allowed = check_rights(plan.changes).within("nothing is changed");
  const Result<std::string> backup = allowed ? make_changes(plan.changes, backups) : allowed.error();
  if (!backup) return answer_no(backup.error());
  return Answer{formatted("\nDone. The old files are in {}\n{}\n", printable(*backup), restart)};
}

constexpr Verb kSetupLsf{
    .summary = "install the ELIM in IBM LSF, volclava or OpenLava, and declare its indices",
    .command =
        {.name = "nodeward setup lsf",
         .introduction =
             "Usage: nodeward setup lsf [--remove] [--apply] [OPTION]...\n"
             "Shows what must change for LSF to report diskut and ssdut. With --apply it makes those\n"
             "changes, keeps the old files, and prints the restart commands, which it does not run.",
         .options = kSetupOptions,
         .closing =
             "Run it again after upgrading nodeward: it changes only what is missing or out of date.\n"
             "Exit status: 0 if all is shown or done, 1 if a change failed, 2 for bad usage or files."},
    .run = set_up_lsf,
    .status_on_error = kBadInput};

constexpr std::array kSetupVerbs{&kSetupLsf};

}  // namespace

constexpr Verb kSetup{.summary = "make a site's LSF report disk load, and bind its jobs",
                      .command = {.name = "nodeward setup"},
                      .verbs = kSetupVerbs};

}  // namespace nodeward::cli
