#include "agent/ops/setup/setup.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/json.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/layout.hpp"
#include "agent/cli/site_options.hpp"
#include "agent/cli/verb.hpp"
#include "agent/ops/setup/site_lock.hpp"
#include "agent/ops/site/program_file.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kSetupOptions = std::to_array<Option>({
    {"apply", 0, "", "make the changes; without it they are only shown"},
    {"check", 0, "", "change nothing, and exit with 1 if there is something to do"},
    {"json", 0, "", "print JSON"},
    {"indices", 0, "LIST", "indices to declare beside diskut and ssdut, or `all`"},
    {"bind", 0, "QUEUES", "also bind the jobs of these queues, or of `all`: the JOB_STARTER and any esub"},
    {"health", 0, "", "also keep new jobs off sick hosts, and declare what `doctor --cluster` reads"},
    {"why", 0, "", "also append each job's account, as `nodeward why` gives it, to its error or output file"},
    {"interval", 0, "SECONDS", "the indices' interval in lsf.shared, from 15 (default 60)"},
    {"elim", 0, "FILE", "install this elim.disk, for the hosts that have its kind of processor"},
    {"remove", 0, "", "take out all of nodeward; with --health, --why, --bind or --indices, only that"},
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
  options.tells_why = arguments.has("why");
  options.elim_file = arguments.last("elim").value_or("");
  options.avoids_sick_hosts = arguments.has("health");
  options.interval_seconds = NW_TRY(arguments.integer("interval", 15, 86400));
  const std::vector<std::string> asked = NW_TRY(listed_words(arguments, "indices"));
  std::vector<std::string_view> known{"all"};
  for (const elim::Index& index : elim::all_indices()) {
    known.push_back(index.name);
    const bool is_implied = index.by_default ? !arguments.has("remove") : contains(asked, "all");
    if (is_implied || contains(asked, index.name) ||
        (options.avoids_sick_hosts && contains(elim::kHealthIndices, index.name)))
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

struct Request {
  setup::SetupOptions options;
  site::SiteHints hints;
  bool removes = false;
  bool removes_all = false;
  std::optional<std::string> backup_directory;
};

Result<Request> read_request(const Arguments& arguments) {
  Request request{NW_TRY(read_setup_options(arguments)), NW_TRY(read_hints(arguments)),
                  arguments.has("remove")};
  for (const char* option : {"interval", "elim"}) {
    if (request.removes && arguments.has(option)) return fail("--remove does not go with --{}", option);
  }
  if (arguments.has("check") && arguments.has("apply"))
    return fail("--check changes nothing, so it does not go with --apply");
  request.removes_all = request.removes && !arguments.has("health") && !arguments.has("why") &&
                        !arguments.has("bind") && !arguments.has("indices");
  request.backup_directory = arguments.last("backup-dir");
  if (arguments.has("elim")) {
    const std::string& path = request.options.elim_file;
    const site::ProgramFile given = site::ProgramFile::of(NW_TRY(read_file(path, 64 * kMiB)));
    if (given.release.empty() || !elim::is_nodeward(path))
      return fail("{} is not a whole elim.disk of release 0.3.0 or later; if it is a tarball, unpack it",
                  printable(path));
    request.hints.processor = given.processor;
  }
  return request;
}

struct Planned {
  site::Installation site;
  std::string backups;
  setup::SetupPlan plan;
};

// Once the threshold is in place, the rows close hosts.
Result<> check_health_rows(const syntax::SiteFiles& files, setup::SetupPlan& plan) {
  const settings::NodewardConf config = NW_TRY(
      settings::read_nodeward_conf({}, files, {settings::Scope::node, this_host_name(), elim::vocabulary()}));
  for (const std::string& row : config.find_unmatched_rows(settings::listed_hosts(files)))
    plan.notes.push_back(row + ".");
  return config.check_no_mistakes();
}

Result<Planned> plan(const Request& request, const Environment& environment,
                     const std::string& conf_directory) {
  Planned planned{NW_TRY(site::find_installation(request.hints, environment)),
                  absolute_path(request.backup_directory.value_or(conf_directory + "/nodeward-backup"))};
  if (request.removes) {
    planned.plan =
        NW_TRY(setup::plan_removal(planned.site, NW_TRY(setup::SetupHistory::read(planned.backups)),
                                   request.removes_all ? std::nullopt : std::optional{request.options}));
    return planned;
  }
  planned.plan = NW_TRY(setup::plan_setup(planned.site, request.options));
  const Environment variables = site::site_environment(request.hints, environment);
  if (request.options.avoids_sick_hosts)
    NW_TRY(check_health_rows(syntax::SiteFiles{variables}, planned.plan));
  return planned;
}

std::string plan_as_json(const setup::SetupPlan& plan, const std::string& backup) {
  Json changes = Json::array();
  for (const setup::Change& change : plan.changes)
    changes.push_back({{"path", change.path}, {"description", change.shown}});
  return json_text({{"changed", !backup.empty()},
                    {"changes", changes},
                    {"notes", plan.notes},
                    {"restart", plan.restart_commands},
                    {"backup", or_null(backup)}}) +
         "\n";
}

Result<Answer> apply(const Planned& planned, const Request& request, const std::optional<Error>& no_lock,
                     bool is_json) {
  const setup::SetupPlan& plan = planned.plan;
  if (!is_json) NW_TRY(print(describe_plan(planned.site, plan)));
  const std::string wanted =
      formatted("{}/{}{}", planned.backups, lsf_commands::local_time(std::time(nullptr), "%Y%m%d-%H%M%S"),
                request.removes_all ? setup::kRemovalSuffix : "");
  Result<> allowed = check_rights(plan.changes);
  if (allowed && no_lock) allowed = *no_lock;
  const Result<std::string> backup =
      allowed ? make_changes(plan.changes, wanted) : allowed.error().within("nothing is changed");
  if (!backup) return answer_no(backup.error());
  if (is_json) return Answer{plan_as_json(plan, *backup)};
  // On one line, because each asks a question, and would take a pasted next line for its answer.
  return Answer{formatted("\nDone. The old files are in {}\nNow restart, as {}:\n  {}\n", printable(*backup),
                          plan.restart_needs_root ? "root" : "the LSF administrator",
                          join(plan.restart_commands, " && "))};
}

Result<Answer> set_up_lsf(const Arguments& arguments, const Environment& environment) {
  const Request request = NW_TRY(read_request(arguments));
  // /etc/lsf.conf is usually a link into the site's own tree.
  const Environment variables = site::site_environment(request.hints, environment);
  const auto conf = real_path(syntax::SiteFiles{variables}.lsf_conf().value_or(""));
  const std::string directory = directory_name(conf.value_or(""));
  // With nothing to do, hundreds of hosts need not wait for each other.
  const bool was_locked = setup::SiteLock::is_taken(directory);
  Result<Planned> planned = plan(request, environment, directory);
  const bool is_done =
      planned && planned->plan.changes.empty() && !was_locked && !setup::SiteLock::is_taken(directory);
  Result<std::unique_ptr<setup::SiteLock>> lock = Error{};
  if (conf && arguments.has("apply") && !is_done) {
    lock = setup::SiteLock::take(directory);
    planned = plan(request, environment, directory);
  }
  if (!planned) return planned.error();
  const bool has_work = !planned->plan.changes.empty();
  if (has_work && arguments.has("apply"))
    return apply(*planned, request, lock ? std::nullopt : std::optional{lock.error()}, arguments.has("json"));
  const int status = has_work && arguments.has("check") ? kNo : kYes;
  if (arguments.has("json")) return Answer{plan_as_json(planned->plan, ""), status};
  return Answer{describe_plan(planned->site, planned->plan) +
                    (has_work ? "\nNothing is changed yet. Add --apply to do this.\n" : ""),
                status};
}

constexpr Verb kSetupLsf{
    .summary = "install the ELIM in IBM LSF, volclava or OpenLava, and declare its indices",
    .command = {.name = "nodeward setup lsf",
                .introduction =
                    "Usage: nodeward setup lsf [--remove] [--apply|--check] [OPTION]...\n"
                    "Shows what must change for LSF to report diskut and ssdut. With --apply it makes those\n"
                    "changes, keeps the old files, and prints the restart commands, which it does not run.",
                .options = kSetupOptions,
                .closing =
                    "Run it again after upgrading nodeward: it changes only what is missing or out of date.\n"
                    "Exit status: 0 if all is shown or done, 1 if a change failed or --check finds one to "
                    "make,\n2 for bad usage or files."},
    .run = set_up_lsf,
    .status_on_error = kBadInput};

constexpr std::array kSetupVerbs{&kSetupLsf};

}  // namespace

constexpr Verb kSetup{.summary = "make a site's LSF report disk load, and bind its jobs",
                      .command = {.name = "nodeward setup"},
                      .verbs = kSetupVerbs};

}  // namespace nodeward::cli
