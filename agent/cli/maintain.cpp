#include "agent/cli/maintain.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_list.hpp"
#include "agent/ops/maintenance/controller.hpp"
#include "agent/ops/maintenance/notices.hpp"
#include "agent/ops/maintenance/record.hpp"
#include "agent/ops/maintenance/script_warnings.hpp"

namespace nodeward::cli {
namespace {

using maintenance::LocalSetup;
using maintenance::Rollout;

constexpr auto kSteeringOptions = std::to_array<Option>({kWaitOption, kJsonOption});
constexpr auto kRetryOptions = std::to_array<Option>({
    {"hosts", 0, "LIST", "only these hosts"},
    {"skip-script", 0, "", "take the script as done, and go on with the reboot or the check"},
    {"check", 0, "COMMAND", "replace the check"},
    kWaitOption,
    kJsonOption,
});

// Changes the record under its lock. `Change` returns what to tell the user.
template <Result<std::string> (*Change)(Rollout&, const LocalSetup&, const Arguments&)>
Result<Answer> steer(const Arguments& arguments, const Environment& environment) {
  const LocalSetup site = NW_TRY(LocalSetup::read(environment));
  const maintenance::SeenRollout seen = NW_TRY(maintenance::find_latest_rollout(site.store, environment));
  if (!seen.is_local && (!seen.rollout.is_over() || !site.store.load()))
    return fail("rollout {} has its record on {}; run this there, as the user who started it",
                seen.rollout.plan.id, printable(seen.rollout.plan.origin));
  std::optional<Fd> lock = NW_TRY(site.store.lock());
  Rollout rollout = NW_TRY(site.store.load());
  const std::string news = NW_TRY(Change(rollout, site, arguments));
  NW_TRY(site.store.save(rollout));
  lock.reset();
  return hand_over(site.store, formatted("Rollout {} {}.\n", rollout.plan.id, news), arguments, environment);
}

Result<std::string> pause_rollout(Rollout& rollout, const LocalSetup& /*site*/,
                                  const Arguments& /*arguments*/) {
  NW_TRY(rollout.pause());
  return std::string{"pauses; a host whose script has begun goes on to its end"};
}

Result<std::string> resume_rollout(Rollout& rollout, const LocalSetup& /*site*/,
                                   const Arguments& /*arguments*/) {
  rollout.resume();
  return formatted("is {}", rollout.state());
}

Result<std::string> cancel_rollout(Rollout& rollout, const LocalSetup& /*site*/,
                                   const Arguments& /*arguments*/) {
  NW_TRY(rollout.cancel());
  return std::string{
      "is cancelled; a host whose script has begun goes on to its end, and a failed one stays closed"};
}

Result<std::string> retry_hosts(Rollout& rollout, const LocalSetup& site, const Arguments& arguments) {
  std::vector<std::string> names = arguments.all("hosts");
  names.insert(names.end(), arguments.operands.begin(), arguments.operands.end());
  if (!names.empty()) {
    std::vector<std::string> known;
    for (const maintenance::HostProgress& host : rollout.hosts) known.push_back(host.host);
    names = NW_TRY(backends::select_hosts(join(names, " "), known, [&] {
              return backends::make_scheduler(rollout.plan.scheduler, rollout.plan.access())->groups();
            })).hosts;
  }
  maintenance::RolloutPlan& plan = rollout.plan;
  if (arguments.last("check") == "") return fail("--check cannot be empty; `true` checks nothing");
  plan.check = arguments.last("check").value_or(plan.check);
  if (!maintenance::can_be_recorded(plan.check)) return fail("--check is not UTF-8");
  const int scripts =
      NW_TRY(rollout.retry(names, arguments.has("skip-script"), maintenance::unix_time_now()));
  if (scripts == 0) return std::string{"goes on; the script is not run again"};
  if (!exists(plan.payload.script_path)) return std::string{"goes on with its copy of the script"};
  const std::string script = NW_TRY(site.inspect_payload(plan));
  std::ranges::for_each(script_warnings(script, plan), warn_user);
  NW_TRY(site.keep_payload(plan, script));
  return formatted("goes on with {} as it is now", printable(plan.payload.script_path));
}

Result<Answer> run_controller(const Arguments& /*arguments*/, const Environment& environment) {
  const LocalSetup site = NW_TRY(LocalSetup::read(environment));
  NW_TRY(
      maintenance::control(site.store, [](std::string_view line) { complain("nodeward maintain", line); }));
  return Answer{};
}

constexpr Verb kMaintainPause{
    .summary = "start on no further host",
    .command = {.name = "nodeward maintain pause",
                .introduction =
                    "Usage: nodeward maintain pause [OPTION]...\n"
                    "Starts on no further host, and reopens those on which the script has not begun.",
                .options = kSteeringOptions},
    .run = steer<pause_rollout>};

constexpr Verb kMaintainResume{
    .summary = "go on after a pause, a failure or a crash",
    .command = {.name = "nodeward maintain resume",
                .introduction = "Usage: nodeward maintain resume [OPTION]...\n"
                                "Goes on after a pause, a failure or a crash. Failed hosts stay closed.",
                .options = kSteeringOptions},
    .run = steer<resume_rollout>};

constexpr Verb kMaintainRetry{
    .summary = "try failed and skipped hosts again",
    .command = {.name = "nodeward maintain retry",
                .introduction =
                    "Usage: nodeward maintain retry [OPTION]... [HOST]...\n"
                    "Takes failed and skipped hosts up at the step that failed, and resumes the rollout.\n"
                    "If that is the script, it and the staged files are read afresh.",
                .options = kRetryOptions},
    .run = steer<retry_hosts>,
    .takes_operands = true};

constexpr Verb kMaintainCancel{
    .summary = "give up the hosts that have not begun",
    .command = {.name = "nodeward maintain cancel",
                .introduction =
                    "Usage: nodeward maintain cancel [OPTION]...\n"
                    "Gives up the hosts on which the script has not begun. Failed hosts stay closed.",
                .options = kSteeringOptions},
    .run = steer<cancel_rollout>};

constexpr Verb kMaintainRun{
    .summary = "be the controller, in the foreground",
    .command = {.name = "nodeward maintain run",
                .introduction =
                    "Usage: nodeward maintain run\n"
                    "Drives the recorded rollout until it ends or pauses, unless another process does.\n"
                    "The other commands start this for you, and nodeward-maintain.service does at boot."},
    .run = run_controller};

constexpr std::array kMaintainVerbs{&kMaintainStart, &kMaintainStatus, &kMaintainPause, &kMaintainResume,
                                    &kMaintainRetry, &kMaintainCancel, &kMaintainRun};

}  // namespace

Result<Answer> hand_over(const maintenance::RolloutStore& store, const std::string& news,
                         const Arguments& arguments, const Environment& environment) {
  NW_TRY(maintenance::ensure_controller(store, environment));
  if (!arguments.has("json")) NW_TRY(print(news));
  if (!arguments.has("json") && !arguments.has("wait")) return Answer{};
  return report_rollout(store, arguments, environment);
}

constexpr Verb kMaintain{.summary = "run a script on each host in a gap between jobs",
                         .command = {.name = "nodeward maintain"},
                         .verbs = kMaintainVerbs};

}  // namespace nodeward::cli
