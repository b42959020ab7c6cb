#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/cli/live_snapshot.hpp"
#include "agent/cli/why_command.hpp"
#include "agent/cli/why_elsewhere.hpp"
#include "agent/cli/why_report.hpp"
#include "collectors/accounts/refresh.hpp"
#include "collectors/accounts/store.hpp"
#include "collectors/jobs/job_names.hpp"
#include "elim/indices.hpp"

namespace nodeward::cli {
namespace {

using accounts::Account;

constexpr std::size_t kMostRecentJobs = 20;
constexpr auto kWhyOptions = std::to_array<Option>({
    {"json", 0, "", "print JSON"},
    {"all", 0, "", "show every run with that id in full, or list all of your jobs"},
    {"timeline", 0, "", "draw the timeline, even if this is no terminal"},
    {"here", 0, "", "look only on this host"},
    {"output", 'o', "FILE", "for a command: write the account there, and not to stderr"},
    {"hook", 0, "", "for a queue's POST_EXEC: append the job's account to its error or output file"},
    kSchedulerOption,
});

struct Found {
  std::vector<Account> accounts;  // the latest first
  bool is_watched = false;
};

// In the service's store, or else in that of the caller's own daemon.
Found find_accounts(const accounts::AccountStore::Query& query, const Environment& environment) {
  const std::string chosen = environment.get(net::kDirectoryVariable);
  Found found;
  for (const std::string& state :
       chosen.empty() ? std::vector{std::string{net::kSharedState}, net::users_own_directory(environment)}
                      : std::vector{chosen}) {
    const accounts::AccountStore store{state + "/accounts"};
    found = {.is_watched = accounts::ask_for_refresh(store.directory(), query.job)};
    found.accounts = store.find(query, warn_user);
    if (!found.accounts.empty()) break;
  }
  return found;
}

Result<Answer> run_command(const Arguments& arguments, const Environment& environment, WhyStyle style) {
  if (arguments.operands.size() != arguments.words_after_dashes || arguments.operands.empty())
    return fail("write the whole command after --, as in: nodeward why -- make -j8");
  const std::optional<std::string> path = arguments.last("output");
  const Fd file{path ? ::open(path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                     : ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)};
  if (path && !file) return fail_errno("cannot write {}", printable(*path));
  const settings::NodewardConf config =
      settings::parse_nodeward_conf(settings::ConfFiles::read({}, syntax::SiteFiles{environment}),
                                    {settings::Scope::node, this_host_name(), elim::vocabulary()});
  const Result<WatchedCommand> watched = watch_command(arguments.operands, environment, config.collecting);
  if (!watched) {
    complain("nodeward", formatted("{}: {}", printable(arguments.operands.front()), watched.error().message));
    return Answer{.status = watched.error().code == ENOENT ? 127 : 126};
  }
  style.has_timeline |= ::isatty(file.get()) != 0;
  const std::optional<Account>& account = watched->account;
  const Result<> written = account ? write_all(file.get(), why_report({&*account, 1}, style))
                                   : fail("/proc does not show the command");
  if (!written) warn_user("there is no account: " + written.error().message);
  return Answer{.status = watched->status};
}

// The path is the user's choice, so it is opened only with the user's rights.
Result<> become(uid_t user) {
  if (::geteuid() != 0 || user == 0) return Ok{};
  const passwd* const entry = ::getpwuid(user);
  if (entry == nullptr || ::initgroups(entry->pw_name, entry->pw_gid) != 0 || ::setgid(entry->pw_gid) != 0 ||
      ::setuid(user) != 0)
    return fail("cannot become user {}", user);
  return Ok{};
}

// The error file comes first, because workflow engines parse the output.
Result<Answer> append_to_jobs_file(Environment environment) {
  environment.unset("LSB_JOBEXIT_STAT");
  const std::string job = jobs::job_in_variables(environment);
  std::string path = environment.get("LSB_ERRORFILE");
  if (path.empty()) path = environment.get("LSB_OUTPUTFILE");
  if (job.empty() || path.empty()) return Answer{};
  const Found found =
      find_accounts({::geteuid() == 0 ? std::nullopt : std::optional{::geteuid()}, job}, environment);
  // A run that was too short to be seen must not get the account of an earlier one.
  constexpr double kLongestAgo = 90;
  const auto is_this_run = [&](const Account& each) {
    return each.job == job && static_cast<double>(std::time(nullptr)) - each.last_seen() < kLongestAgo;
  };
  auto account = std::ranges::find_if(found.accounts, is_this_run);
  if (account == found.accounts.end()) return Answer{};
  // Where a site runs POST_EXEC as root, the account must be that of the job's owner.
  if (const passwd* const owner = ::getpwnam(environment.get("LSFUSER").c_str());
      ::geteuid() == 0 && (owner == nullptr || owner->pw_uid != account->user))
    return Answer{};
  NW_TRY(become(account->user));
  path = replace_all(replace_all(path, "%J", environment.get("LSB_JOBID")), "%I",
                     environment.find("LSB_JOBINDEX").value_or("0"));
  path = resolve_path(environment.find("LS_SUBCWD").value_or("/"), path);
  const Fd file{::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  if (struct stat status{}; !file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return Answer{};
  Account ended = *account;
  ended.has_ended = true;
  NW_TRY(write_all(file.get(), "\nnodeward why: " + why_report({&ended, 1}, {})));
  return Answer{};
}

Result<Answer> show_job(const std::string& job, const Arguments& arguments, const Environment& environment,
                        WhyStyle style) {
  NW_TRY(jobs::check_job_id(job));
  const auto [runs, is_watched] = find_accounts({.job = job}, environment);
  style.is_watched = is_watched;
  if (runs.empty()) {
    if (arguments.has("here"))
      return answer_no(fail("this host has no account of job {} that you may read", job));
    const std::string options = std::string{style.is_json ? "--json " : ""} +
                                (style.has_timeline ? "--timeline " : "") +
                                (arguments.has("all") ? "--all " : "");
    const Result<Answer> answer = ask_elsewhere(job, options, arguments.last("scheduler"), environment);
    return answer ? answer : answer_no(answer.error());
  }
  const bool is_array = std::ranges::any_of(runs, [&](const Account& run) { return run.job != job; });
  if (style.is_json || !arguments.has("all"))
    return Answer{is_array ? why_list(runs, style) : why_report(runs, style)};
  std::vector<std::string> reports;
  for (const Account& run : runs) reports.push_back(why_report({&run, 1}, style));
  return Answer{join(reports, "\n")};
}

Result<Answer> why(const Arguments& arguments, const Environment& environment) {
  WhyStyle style{.is_json = arguments.has("json"), .has_timeline = arguments.has("timeline")};
  if (arguments.words_after_dashes) return run_command(arguments, environment, style);
  if (arguments.has("output")) return fail("--output is for a command, which comes after --");
  if (arguments.operands.size() > 1) return fail("name one job, or write a command after --");
  if (arguments.has("hook")) return append_to_jobs_file(environment);
  style.has_timeline |= ::isatty(STDOUT_FILENO) != 0;
  if (!arguments.operands.empty()) return show_job(arguments.operands.front(), arguments, environment, style);
  const auto [recent, is_watched] =
      find_accounts({::geteuid(), "", arguments.has("all") ? SIZE_MAX : kMostRecentJobs}, environment);
  style.is_watched = is_watched;
  if (recent.empty() && !style.is_json)
    return Answer{"This host has no account of a job of yours. `nodeward why JOB` asks the job's host.\n"};
  return Answer{why_list(recent, style)};
}

}  // namespace

constexpr Verb kWhy{
    .summary = "tell what slowed a job, or a command",
    .command =
        {.name = "nodeward why",
         .introduction =
             "Usage: nodeward why [OPTION]... [JOB]\n"
             "       nodeward why [OPTION]... -- COMMAND...\n"
             "Tells where a job's time went, from the account that nodewardd keeps. With no JOB, it lists\n"
             "your recent jobs on this host. A COMMAND is run and watched, with no daemon and no root.",
         .options = kWhyOptions,
         .closing =
             "Exit status: 0; 1 if there is no account; 2 for bad usage. With a COMMAND, that command's."},
    .run = why,
    .status_on_error = kBadInput,
    .takes_operands = true};

}  // namespace nodeward::cli
