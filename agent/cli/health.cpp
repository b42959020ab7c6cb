// `nodeward health`, and `nodeward slurm-update`, which tells Slurm the same.
#include <array>
#include <thread>

#include "agent/base/json.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/this_node.hpp"
#include "agent/cli/verb.hpp"
#include "agent/ops/backends/host_reports.hpp"
#include "agent/ops/backends/scheduler.hpp"
#include "agent/ops/backends/slurm_node.hpp"
#include "collectors/health/rules.hpp"
#include "elim/indices.hpp"

namespace nodeward::cli {
namespace {

constexpr Option kRootOption{"root", 0, "DIR", "read DIR/proc and DIR/sys"};

constexpr auto kHealthOptions = std::to_array<Option>({
    {"json", 0, "", "print JSON"},
    kSettingsOption,
    kRootOption,
    {"suggest", 0, "", "print a table for nodeward.conf that expects what this node has now"},
});

constexpr auto kSlurmUpdateOptions = std::to_array<Option>({
    {"node", 0, "NAME", "Slurm's name for this node (default: $SLURMD_NODENAME, else the short host name)"},
    {"interval", 0, "SECONDS", "how long to measure the disks (default 5)"},
    {"weights", 0, "", "also raise the node's weight with its disk load"},
    {"no-load", 0, "", "tell only of health, and take back any weight and feature of ours"},
    {"dry-run", 0, "", "print the scontrol commands, and do not run them"},
    kSettingsOption,
    kRootOption,
});

Json findings_as_json(const std::vector<health::Finding>& findings) {
  Json all = Json::array();
  for (const health::Finding& each : findings)
    all.push_back({{"check", each.subject.check},
                   {"item", each.subject.item},
                   {"expected", each.expected},
                   {"found", each.found}});
  return all;
}

Result<Answer> report_health(const Arguments& arguments, const Environment& environment) {
  if (arguments.has("suggest") && arguments.has("json")) return fail("--suggest does not go with --json");
  ThisNode node = NW_TRY(read_this_node(arguments, environment));
  // The suggestion is to replace the rows that there are.
  if (arguments.has("suggest")) node.settings.health_rows.clear();
  const health::Examination found = health::examine_once(node.root, node.settings);
  if (arguments.has("suggest")) {
    for (const health::Finding& fault : found.faults) warn_user("this is not a good node: " + fault.text());
    return Answer{health::suggested_table(node.host, node.root, node.settings)};
  }
  const bool is_sound = found.faults.empty() && found.unknowns.empty();
  Answer answer{.status = is_sound ? kYes : kNo};
  if (arguments.has("json")) {
    const Json all{{"host", node.host},
                   {"faults", is_sound || !found.faults.empty() ? Json(found.faults.size()) : Json()},
                   {"findings", findings_as_json(found.faults)},
                   {"warnings", findings_as_json(found.warnings)},
                   {"unknowns", findings_as_json(found.unknowns)},
                   {"doubts", findings_as_json(found.doubts)},
                   {"mistakes", node.mistakes}};
    answer.text = json_text(all) + "\n";
    return answer;
  }
  for (const health::Finding& doubt : found.doubts)
    answer.text += formatted("doubt  {}; that may have passed\n", doubt.text());
  for (const health::Finding& unknown : found.unknowns)
    answer.text += formatted("unknown  {}\n", unknown.text());
  for (const health::Finding& warning : found.warnings)
    answer.text += formatted("warning  {}\n", warning.text());
  for (const health::Finding& fault : found.faults) answer.text += formatted("fault  {}\n", fault.text());
  if (is_sound)
    answer.text += formatted("{} is sound, by the built-in checks and {}{}\n", printable(node.host),
                             counted(node.settings.health_rows.size(), "rule"),
                             node.mistakes.empty() ? "" : "; the lines with mistakes were left out");
  return answer;
}

collectors::Reading measure_busy_percent(const ThisNode& node, Duration interval) {
  collectors::CollectorSet disks{node.settings, warn_user};
  const elim::Index& index = *elim::find_index("diskut");
  index.read({disks});
  disks.collect(node.root, Clock::now());
  std::this_thread::sleep_for(interval);
  disks.collect(node.root, Clock::now());
  return index.read({disks});
}

Result<Answer> update_slurm(const Arguments& arguments, const Environment& environment) {
  namespace slurm = backends::slurm;
  if (arguments.has("weights") && arguments.has("no-load"))
    return fail("--weights does not go with --no-load");
  const Duration interval =
      NW_TRY(settings::parse_seconds(arguments.last("interval").value_or("5")).within("--interval"));
  const std::string told = arguments.last("node").value_or(environment.get("SLURMD_NODENAME"));
  const ThisNode node = NW_TRY(read_this_node(arguments, environment, told));
  const std::string name = told.empty() ? node.host.substr(0, node.host.find('.')) : told;
  // Slurm kills a health check after a minute.
  const ProgramRunner runner{backends::scheduler_environment(environment), std::chrono::seconds{10}};
  // The record is read just before each change, so that another's drain is not overwritten.
  const auto update = [&](const std::function<Argv(const slurm::NodeRecord&)>& decide) -> Result<> {
    const Argv changes = decide(NW_TRY(slurm::read_node(runner, name)));
    if (changes.empty()) return Ok{};
    Argv argv{"scontrol", "update", "nodename=" + name};
    argv.insert(argv.end(), changes.begin(), changes.end());
    if (!arguments.has("dry-run")) NW_TRY(runner.order(argv));
    std::ranges::transform(argv, argv.begin(), shell_word);
    return print(join(argv, " ") + "\n");
  };
  const auto tell_all = [&]() -> Result<> {
    const health::Examination found =
        health::examine_once(node.root, node.settings, arguments.has("dry-run") ? "" : name);
    for (const health::Finding& unknown : found.unknowns) warn_user(unknown.text());
    for (const health::Finding& warning : found.warnings) warn_user(warning.text());
    // A drain is lifted only for a node that is known to be sound.
    if (!found.faults.empty() || found.unknowns.empty()) {
      NW_TRY(update([&](const slurm::NodeRecord& record) {
        return health_update(record, found.faults, std::time(nullptr), node.settings.health_clear_time);
      }));
    }
    const std::string stamp = backends::state_of_node(found, node.settings.mark);
    const collectors::Reading busy =
        arguments.has("no-load") ? collectors::Reading::absent() : measure_busy_percent(node, interval);
    return update([&](const slurm::NodeRecord& record) {
      Argv changes = load_update(record, busy, arguments.has("weights"));
      std::ranges::move(comment_update(record, stamp), std::back_inserter(changes));
      return changes;
    });
  };
  const Result<> done = tell_all();
  return done ? Answer{} : answer_no(done.error());
}

}  // namespace

constexpr Verb kHealth{
    .summary = "check this node's disks, file systems, links, memory, CPUs and GPUs",
    .command = {.name = "nodeward health",
                .introduction = "Usage: nodeward health [OPTION]...\n"
                                "Reports what is surely wrong on this node, and what differs from the Health "
                                "table in nodeward.conf.",
                .options = kHealthOptions,
                .closing = "Exit status: 0 for a sound node; 1 for a sick one, or if something could not be "
                           "checked;\n2 for bad usage. A mistake in the settings is a warning."},
    .run = report_health,
    .status_on_error = kBadInput};

constexpr Verb kSlurmUpdate{
    .summary = "drain this Slurm node if it is sick, and publish its disk load",
    .command =
        {.name = "nodeward slurm-update",
         .introduction = "Usage: nodeward slurm-update [OPTION]...\n"
                         "Drains the node while it has faults, and gives it the feature diskidle while its "
                         "disks are idle.\n"
                         "It prints each change. For HealthCheckProgram, name libexec/nodeward/slurm-update.",
         .options = kSlurmUpdateOptions,
         .closing =
             "Exit status: 0 if Slurm is up to date, even for a sick node; 1 if not; 2 for bad usage."},
    .run = update_slurm,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
