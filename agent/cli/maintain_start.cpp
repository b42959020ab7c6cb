#include <unistd.h>

#include <array>
#include <cmath>
#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/dispatcher_environment.hpp"
#include "agent/batch/lsf_commands/layout.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/cli/live_snapshot.hpp"
#include "agent/cli/maintain.hpp"
#include "agent/lsf/config/window.hpp"
#include "agent/lsf/syntax/document.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/backends/host_list.hpp"
#include "agent/ops/maintenance/host_step.hpp"
#include "agent/ops/maintenance/record.hpp"
#include "agent/ops/maintenance/script_warnings.hpp"
#include "elim/indices.hpp"

namespace nodeward::cli {
namespace {

using lsf_commands::local_time;
using maintenance::RolloutPlan;
using maintenance::UnixTime;

constexpr int kMaxTrialHolds = 3;
constexpr int kMaxTrialReads = 8;
constexpr int kMaxHostCount = 100'000;
constexpr auto kStartOptions = std::to_array<Option>({
    {"hosts", 0, "LIST", "names, ranges such as node[01-64], wildcards, all, groups, ~exclusions"},
    {"hostfile", 0, "FILE", "the same, from a file"},
    {"script", 0, "FILE", "what to run on each host"},
    {"stage", 0, "DIR", "a directory to deliver; the script runs in the copy"},
    {"reboot", 0, "", "reboot each host after the script"},
    {"check", 0, "COMMAND", "must succeed on the host before it is reopened"},
    {"max-parallel", 0, "N", "hosts that may be out at once, after the first (default 1)"},
    {"max-per-group", 0, "N", "hosts of one rack or host group that may be out at once"},
    {"window", 0, "WINDOW", "take hosts only then, such as `Mon-Fri 20:00-06:00; Sat,Sun`"},
    {"max-failures", 0, "N", "pause at this many failed hosts (default 1)"},
    {"queue", 0, "NAME", "the queue or partition (default: one of the lowest priority)"},
    {"deadline", 0, "WHEN", "from then on, close busy hosts and let them drain"},
    {"script-limit", 0, "TIME", "how long to wait for the script (default 4h)"},
    {"return-limit", 0, "TIME", "how long to wait for a host that is away (default 30m)"},
    {"check-limit", 0, "TIME", "how long to retry the check (default 10m)"},
    kSchedulerOption,
    {"dry-run", 0, "", "check everything and show the plan, but change nothing"},
    kWaitOption,
    kJsonOption,
});

// "90", "90s", "1h30m", "2d"
std::optional<int> parse_span(std::string_view text) {
  constexpr std::array<double, 4> kUnitSeconds{1, 60, 3600, 86400};
  constexpr std::string_view kUnits = "smhd";
  double seconds = 0;
  if (text.empty()) return std::nullopt;
  while (!text.empty()) {
    const std::size_t end = text.find_first_of(kUnits);
    const auto number = parse_number(text.substr(0, end));
    if (!number || *number < 0 || (end == std::string_view::npos && seconds > 0)) return std::nullopt;
    seconds += *number * (end == std::string_view::npos ? 1 : kUnitSeconds.at(kUnits.find(text[end])));
    text.remove_prefix(std::min(end, text.size() - 1) + 1);
  }
  if (seconds > 1e9) return std::nullopt;
  return static_cast<int>(std::ceil(seconds));
}

Result<UnixTime> parse_deadline(const std::string& text, UnixTime now) {
  // "18" could be meant as the hour, and would drain the cluster at once.
  const bool lacks_unit = parse_number(text).value_or(0) != 0;
  if (const auto seconds = parse_span(text); seconds && !lacks_unit) return now + *seconds;
  for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d", "%H:%M"}) {
    std::tm when{};
    ::localtime_r(&now, &when);
    when.tm_hour = when.tm_min = when.tm_sec = 0;
    const std::string spaced = replace_all(text, "T", " ");
    const char* const rest = ::strptime(spaced.c_str(), format, &when);
    if (rest == nullptr || *rest != '\0') continue;
    when.tm_isdst = -1;
    if (std::mktime(&when) <= now && std::string_view{format} == "%H:%M") ++when.tm_mday;
    // A slip in the date must not drain the cluster.
    if (std::mktime(&when) <= now) return fail("--deadline {} has passed; 0 means now", quote(text));
    return UnixTime{std::mktime(&when)};
  }
  return fail(
      "--deadline takes a time from now (90s, 12h, 2d) or a local time (18:00, 2030-01-31 18:00), not {}",
      quote(text));
}

Result<int> read_limit(const Arguments& arguments, std::string_view name, int usual) {
  const auto text = arguments.last(name);
  const int seconds = text ? parse_span(*text).value_or(0) : usual;
  if (seconds == 0)
    return fail("--{} takes a time such as 90s, 10m or 2h, not {}", name, quote(text.value_or("")));
  return seconds;
}

Result<std::string> read_host_list(const Arguments& arguments) {
  std::vector<std::string> pieces = arguments.all("hosts");
  for (const std::string& path : arguments.all("hostfile")) {
    const syntax::Document document = NW_TRY(syntax::read_document(path));
    if (!document.mistakes.empty()) return document.mistakes.front();
    for (const syntax::Line& line : document.loose_lines) {
      if (syntax::find_lookalike(line.text) || !line.stray_byte.empty())
        return line.mistake("not a list of hosts");
      pieces.push_back(line.text);
    }
    if (document.loose_lines.empty()) return fail("{} names no host", printable(path));
  }
  if (pieces.empty()) return fail("name the hosts with --hosts or --hostfile");
  return join(pieces, " ");
}

Result<RolloutPlan> read_plan(const Arguments& arguments, const Environment& environment, UnixTime now) {
  RolloutPlan plan{.id = formatted("{}-{:04x}", local_time(now, "%Y%m%d-%H%M"), random_number() & 0xffffU)};
  plan.scheduler = NW_TRY(backends::choose_scheduler(arguments.last("scheduler"), environment));
  plan.environment = backends::scheduler_environment(environment).entries();
  if (arguments.last("script").value_or("").empty()) return fail("name the script with --script");
  plan.payload.script_path = absolute_path(*arguments.last("script"));
  if (arguments.last("stage") == "" || arguments.last("check") == "")
    return fail("--stage and --check cannot be empty");
  if (const auto stage = arguments.last("stage")) plan.payload.stage_path = absolute_path(*stage);
  plan.reboots = arguments.has("reboot");
  plan.check = arguments.last("check").value_or("");
  if (!maintenance::can_be_recorded(plan.check + plan.payload.script_path + plan.payload.stage_path))
    return fail("the check and the paths must be UTF-8");
  plan.max_out = NW_TRY(arguments.integer("max-parallel", 1, kMaxHostCount)).value_or(1);
  plan.max_per_group = NW_TRY(arguments.integer("max-per-group", 1, kMaxHostCount)).value_or(0);
  plan.window = join(arguments.all("window"), "; ");
  if (arguments.has("window")) NW_TRY(config::parse_days_and_hours(plan.window).within("--window"));
  plan.origin = this_host_name();
  plan.max_failures = NW_TRY(arguments.integer("max-failures", 1, kMaxHostCount)).value_or(1);
  if (const auto deadline = arguments.last("deadline"))
    plan.deadline = NW_TRY(parse_deadline(*deadline, now));
  plan.script_seconds = NW_TRY(read_limit(arguments, "script-limit", plan.script_seconds));
  plan.return_seconds = NW_TRY(read_limit(arguments, "return-limit", plan.return_seconds));
  plan.check_seconds = NW_TRY(read_limit(arguments, "check-limit", plan.check_seconds));
  return plan;
}

std::string describe_plan(const maintenance::Rollout& rollout, const backends::Survey& survey) {
  const RolloutPlan& plan = rollout.plan;
  TextTable facts{"ll"};
  facts.add({"Scheduler", std::string{facts_of(plan.scheduler).name} +
                              (plan.terms.queue.empty() ? "" : ", queue " + plan.terms.queue)});
  facts.add({"Script", plan.payload.script_path});
  if (!plan.payload.stage_path.empty()) facts.add({"Stage", plan.payload.stage_path});
  facts.add({"Reboot", plan.reboots || plan.payload.ends_in_reboot ? "by " + plan.settings.reboot_command
                                                                   : "only if the script asks"});
  facts.add({"Check", plan.check.empty()
                          ? "none"
                          : formatted("{}, for up to {}", plan.check, brief_duration(plan.check_seconds))});
  facts.add({"Pace", formatted("one host first, then {} at a time; pause at failure {}", plan.max_out,
                               plan.max_failures)});
  if (!plan.window.empty()) facts.add({"Window", plan.window});
  for (const backends::HostGroup& group : plan.groups)
    facts.add({"Group", formatted("{} at a time of {}: {}", plan.max_per_group, group.name,
                                  backends::compress_hosts(group.hosts))});
  facts.add({"Deadline", plan.deadline ? local_time(*plan.deadline, "%F %T") : "none"});
  TextTable hosts{"ll"};
  hosts.add({"HOST", "NOW"});
  for (const maintenance::HostProgress& host : rollout.hosts) {
    const backends::HostStatusView& view = survey.at(host.host);
    const std::string blockers = maintenance::describe_blockers(view);
    const std::string closed = view.other_close ? "closed by someone else; " : "";
    hosts.add({host.host, closed + (blockers.empty() ? "idle" : blockers)});
  }
  return formatted("{}\n{}\nThis was a dry run: nothing has changed.\n", facts.text(), hosts.text());
}

// Only one rollout runs at a time, or their caps would add up.
Result<> check_no_other_rollout(const maintenance::RolloutStore& store) {
  if (!store.has_rollout()) return Ok{};
  const maintenance::Rollout last = NW_TRY(store.load());
  if (last.is_over()) return Ok{};
  return fail("rollout {} is {}; let it end, or cancel it", last.plan.id, last.state());
}

Result<> record_rollout(const maintenance::LocalSetup& site, const maintenance::Rollout& rollout) {
  const Fd lock = NW_TRY(site.store.lock());
  NW_TRY(check_no_other_rollout(site.store));
  if (const auto last = site.store.load()) NW_TRY(site.store.archive(*last));
  return site.store.save(rollout);
}

// Submits one hold now, so that a scheduler that refuses our jobs (as many refuse root's) says so at once.
// The rollout takes that hold over.
Result<> try_a_hold(backends::Scheduler& scheduler, const maintenance::Rollout& rollout,
                    const backends::Survey& survey) {
  const RolloutPlan& plan = rollout.plan;
  Result<> outcome = Ok{};
  int tries = 0;
  for (const maintenance::HostProgress& host : rollout.hosts) {
    const backends::HostStatusView& view = survey.at(host.host);
    if (!view.is_up || (plan.terms.holds_may_preempt && !view.jobs.empty())) continue;
    outcome = scheduler.hold({host.host, plan.tag(), plan.terms.queue}, view.slots,
                             maintenance::hold_time(scheduler.staleness()));
    if (outcome || ++tries == kMaxTrialHolds) break;
  }
  return outcome;
}

// A first look at a few hosts, so that a directory that is not shared is named at once. The rollout has each
// host read all of it before that host is closed.
Result<> try_reading_stage(backends::Scheduler& scheduler, const maintenance::Rollout& rollout,
                           const backends::Survey& survey) {
  constexpr int kCannotRead = 73;
  const std::string& stage = rollout.plan.payload.stage_path;
  if (stage.empty() || rollout.plan.terms.delivers_files) return Ok{};
  int tries = 0;
  for (const maintenance::HostProgress& host : rollout.hosts) {
    if (!survey.at(host.host).is_up) continue;
    const auto exit = scheduler.run_now(
        host.host, formatted("ls {}/. >/dev/null || exit {}\n", shell_word(stage), kCannotRead));
    if (exit && exit->status == kCannotRead) {
      return fail("{} cannot read --stage {} ({}); under this scheduler, all hosts must share that directory",
                  host.host, printable(stage), exit->complaint());
    }
    if (!exit || exit->status != 0) {
      warn_user(formatted(
          "cannot ask {} now whether it can read --stage ({}); each host is asked before it is closed",
          host.host, exit ? exit->complaint() : exit.error().message));
      break;
    }
    if (++tries == kMaxTrialReads) break;
  }
  return Ok{};
}

Result<std::vector<std::string>> choose_hosts(const std::string& list, backends::Scheduler& scheduler,
                                              const backends::Survey& survey, RolloutPlan& plan) {
  std::vector<std::string> known;
  for (const auto& [name, view] : survey) known.push_back(name);
  const backends::Selection chosen =
      NW_TRY(backends::select_hosts(list, known, [&] { return scheduler.groups(); }));
  if (plan.max_per_group == 0) return chosen.hosts;
  plan.groups = racks_among(NW_TRY(scheduler.groups()), chosen);
  if (plan.groups.empty())
    return fail(
        "--max-per-group has nothing to count in: none of these hosts is in a compute unit or a host group");
  return chosen.hosts;
}

// A dry run submits no hold, so it judges by lsf.conf.
bool may_refuse_root(const RolloutPlan& plan, const Environment& environment) {
  const bool is_own = plan.scheduler == settings::SchedulerKind::nodeward;
  if (::geteuid() != 0 || plan.scheduler == settings::SchedulerKind::slurm ||
      (is_own && !environment.get(net::kDirectoryVariable).empty()))
    return false;
  const Environment site = is_own ? lsf_commands::with_dispatcher_environment(environment) : environment;
  const syntax::SiteFiles files{site};
  return files.parameter("LSF_ROOT_REX").empty() && files.parameter("LSF_ROOT_USER").empty();
}

Result<Answer> start_rollout(const Arguments& arguments, const Environment& environment) {
  const UnixTime now = maintenance::unix_time_now();
  maintenance::Rollout rollout{NW_TRY(read_plan(arguments, environment, now))};
  const std::string list = NW_TRY(read_host_list(arguments));
  const maintenance::LocalSetup site = NW_TRY(maintenance::LocalSetup::read(environment));
  RolloutPlan& plan = rollout.plan;
  plan.settings = site.settings;
  if (const Result<> vacant = check_no_other_rollout(site.store); !vacant) return answer_no(vacant.error());
  // LocalSetup has refused any mistake in a MAINTAIN_ key. One of these may be such a key, misspelt.
  const syntax::Document document = syntax::read_documents(syntax::SiteFiles{environment}.nodeward_confs());
  for (const std::string& mistake :
       settings::parse_nodeward_conf(document, {settings::Scope::node, this_host_name(), elim::vocabulary()})
           .mistakes)
    warn_user(mistake);

  backends::Access access = plan.access();
  access.warn = warn_user;
  const auto scheduler = backends::make_scheduler(plan.scheduler, access);
  const Result<backends::Survey> survey = scheduler->survey(plan.tag());
  if (!survey) return answer_no(survey.error());
  const std::vector<std::string> hosts = NW_TRY(choose_hosts(list, *scheduler, *survey, plan));
  for (const std::string& host : hosts) {
    if (const backends::HostStatusView& view = survey->at(host); maintenance::is_in_another_rollout(view)) {
      return answer_no(fail("another rollout is at work on {} ({}); let it end, or lift its close", host,
                            printable(view.other_close.value_or(""))));
    }
    rollout.hosts.push_back({.host = host, .since = now});
  }
  plan.terms = NW_TRY(
      scheduler->terms(arguments.last("queue").value_or(""), hosts, !plan.deadline || plan.deadline > now));

  const bool is_dry_run = arguments.has("dry-run");
  if (is_dry_run && arguments.has("json")) return fail("--dry-run has no JSON form");
  const std::string script = NW_TRY(site.inspect_payload(plan));
  std::ranges::for_each(script_warnings(script, plan), warn_user);
  NW_TRY(try_reading_stage(*scheduler, rollout, *survey));
  if (is_dry_run) {
    if (may_refuse_root(plan, environment))
      warn_user("lsf.conf has neither LSF_ROOT_REX nor LSF_ROOT_USER, so root's jobs will be refused");
    return Answer{describe_plan(rollout, *survey)};
  }
  NW_TRY(site.prepare_store());
  NW_TRY(site.keep_payload(plan, script));
  Result<> begun = try_a_hold(*scheduler, rollout, *survey);
  if (begun) begun = record_rollout(site, rollout);
  if (!begun) {
    site.store.drop_staged_copies(plan);
    return answer_no(begun.error());
  }
  const std::string news =
      formatted("Rollout {} has started on {}.\n", plan.id, counted(hosts.size(), "host"));
  Result<Answer> answer = hand_over(site.store, news, arguments, environment);
  return answer ? answer : answer_no(answer.error());
}

}  // namespace

constexpr Verb kMaintainStart{
    .summary = "begin a rollout",
    .command = {.name = "nodeward maintain start",
                .introduction =
                    "Usage: nodeward maintain start --hosts LIST|--hostfile FILE --script FILE [OPTION]...\n"
                    "Waits for each host to fall idle, closes it, runs the script, reboots it if asked, and "
                    "reopens\n"
                    "it once the check passes. The rollout goes on after this command has returned.",
                .options = kStartOptions,
                .closing =
                    "TIME is like 90s, 10m or 2h. WHEN is a TIME from now, 18:00 or 2030-01-31 18:00.\n"
                    "Exit status with --wait: 0 if every host is done, else 1."},
    .run = start_rollout,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
