#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/cli/live_snapshot.hpp"
#include "agent/cli/place_report.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::cli {
namespace {

constexpr int kMaxSlotsToPlace = 100'000'000;

constexpr auto kPlaceOptions = std::to_array<Option>({
    {"slots", 'n', "MIN[,MAX]", "how many slots the job needs"},
    {"resreq", 'R', "STRING", "a requirement string; several are merged, as by bsub"},
    {"hosts", 'm', "NAMES", "only these hosts and compute units; name+N prefers, name! starts there"},
    {"snapshot", 0, "FILE", "read the cluster from FILE, or with - from stdin"},
    kSchedulerOption,
    {"compare", 0, "", "put the compute unit policies side by side"},
    {"json", 0, "", "print JSON"},
    {"hostfile", 0, "FILE", "also write one host name a line for each slot, in rank order"},
});

Result<placement::Request> read_place_request(const Arguments& arguments) {
  const auto slots = arguments.last("slots");
  if (!slots) return fail("how many slots? Give -n SLOTS");
  const std::size_t comma = slots->find(',');
  const auto minimum = parse_integer<int>(trim(slots->substr(0, comma)));
  const auto maximum =
      comma == std::string::npos ? minimum : parse_integer<int>(trim(slots->substr(comma + 1)));
  if (!minimum || !maximum || *minimum < 1 || *maximum < *minimum || *maximum > kMaxSlotsToPlace)
    return fail("-n takes SLOTS or MIN,MAX, from 1 to {}, not {}", kMaxSlotsToPlace, quote(*slots));
  if (arguments.has("compare") && arguments.has("hostfile"))
    return fail("--hostfile takes one placement, and --compare makes several");
  return placement::Request{*minimum, *maximum, NW_TRY(resreq::parse_requirement(arguments.all("resreq")))};
}

Result<placement::Snapshot> read_snapshot_file(const std::string& path) {
  const std::string name = path == "-" ? "stdin" : printable(path);
  const std::string bytes =
      NW_TRY(path == "-" ? read_all(STDIN_FILENO, protocol::kLargestSnapshotBytes).within(name)
                         : read_file(path, protocol::kLargestSnapshotBytes));
  const std::string text = NW_TRY(syntax::normalise_text(bytes).within(name));
  // An XML file is looked for beside the snapshot, and then from the working directory.
  const auto load = [&](const std::string& source) {
    const std::string beside = formatted("{}/{}", directory_name(path), source);
    return bind::load_machine(!source.empty() && !source.starts_with('/') && exists(beside) ? beside
                                                                                            : source);
  };
  return protocol::parse_snapshot(text, load).within(name);
}

Result<std::vector<config::HostChoice>> choose_by_name(const placement::Snapshot& snapshot,
                                                       const std::string& list) {
  if (words(list).empty()) return fail("-m: no host is named");
  std::vector<std::string> hosts;
  std::vector<std::vector<std::string>> hosts_in_unit(snapshot.units.size());
  for (const placement::Host& host : snapshot.hosts) {
    hosts.push_back(host.name);
    for (auto unit = host.unit; unit; unit = snapshot.units[*unit].parent)
      hosts_in_unit[*unit].push_back(host.name);
  }
  syntax::NamedHostSets units;
  for (std::size_t unit = 0; unit < snapshot.units.size(); ++unit)
    units[lower(snapshot.units[unit].name)] = syntax::HostSet::of_names(hosts_in_unit[unit]);
  auto choices = config::choose_hosts(list, units, hosts, true, SIZE_MAX);
  if (choices) return choices;
  for (const std::string_view word : words(list)) {
    if (!config::choose_hosts(word, units, hosts, true))
      return fail("-m: {} is no host and no compute unit", quote(word));
  }
  return choices.error().within("-m");
}

Result<PlaceOutcome> try_placing(const placement::Snapshot& snapshot, const placement::Request& request,
                                 std::string_view policy) {
  NW_TRY(placement::check(snapshot, request));
  PlaceOutcome outcome{policy, placement::place(snapshot, request)};
  if (!outcome.placement) outcome.obstacles = explain(snapshot, request);
  return outcome;
}

// The rest of the job's cu[] holds for each. balance takes the job's own pref, where it goes with one.
Result<std::vector<PlaceOutcome>> try_each_policy(const placement::Snapshot& snapshot,
                                                  placement::Request request) {
  using enum resreq::ComputeUnits::Preference;
  const resreq::ComputeUnits given = request.requirement.compute_units.value_or(resreq::ComputeUnits{});
  const auto for_balance = given.preference && given.preference < bestfit ? *given.preference : config;
  const std::array<std::pair<std::string_view, resreq::ComputeUnits::Preference>, 5> policies{
      {{"config", config},
       {"minavail", minavail},
       {"maxavail", maxavail},
       {"balance", for_balance},
       {"compact", compact}}};
  std::vector<PlaceOutcome> outcomes;
  for (const auto& [name, preference] : policies) {
    resreq::ComputeUnits& units = request.requirement.compute_units.emplace(given);
    units.preference = preference;
    units.balanced = name == "balance";
    if (!units.balanced || !units.min_slots_per_unit)
      outcomes.push_back(NW_TRY(try_placing(snapshot, request, name)));
  }
  return outcomes;
}

Result<> write_rank_hosts(const std::string& path, const placement::Snapshot& snapshot,
                          const placement::Placement& placed) {
  const Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666)};
  if (!file) return fail_errno("{}: cannot write", printable(path));
  for (const placement::HostShare& share : placed.shares) {
    std::string lines;
    for (int slot = 0; slot < share.slots; ++slot) lines.append(snapshot.hosts[share.host].name) += '\n';
    NW_TRY(write_all(file.get(), lines).within(printable(path)));
  }
  return Ok{};
}

std::size_t level_to_show(const placement::Snapshot& snapshot, const placement::Request& request) {
  const auto& units = request.requirement.compute_units;
  const auto& types = snapshot.unit_types;
  return units && !units->type.empty()
             ? static_cast<std::size_t>(std::ranges::find(types, units->type) - types.begin())
             : snapshot.default_unit_level;
}

// The chart calls free only what this job could use.
placement::Snapshot as_seen_by(const placement::Request& request, placement::Snapshot snapshot) {
  const std::vector<int> usable = usable_slots(snapshot, request);
  for (std::size_t host = 0; host < usable.size(); ++host) snapshot.hosts[host].free = usable[host];
  return snapshot;
}

Result<Answer> run_place(const Arguments& arguments, const Environment& environment) {
  placement::Request request = NW_TRY(read_place_request(arguments));
  const auto path = arguments.last("snapshot");
  const Result<placement::Snapshot> snapshot =
      path ? read_snapshot_file(*path) : live_snapshot(arguments, environment);
  if (!snapshot) return path ? Result<Answer>{snapshot.error()} : answer_no(snapshot.error());
  if (arguments.has("hosts"))
    request.choices = NW_TRY(choose_by_name(*snapshot, join(arguments.all("hosts"), " ")));

  const std::size_t level = level_to_show(*snapshot, request);
  if (arguments.has("compare")) {
    const std::vector<PlaceOutcome> outcomes = NW_TRY(try_each_policy(*snapshot, request));
    const bool fits =
        std::ranges::any_of(outcomes, [](const PlaceOutcome& each) { return each.placement.has_value(); });
    return Answer{(arguments.has("json") ? comparison_json : comparison_text)(as_seen_by(request, *snapshot),
                                                                              outcomes, level),
                  fits ? kYes : kNo};
  }
  const PlaceOutcome outcome = NW_TRY(try_placing(*snapshot, request, ""));
  if (const auto hostfile = arguments.last("hostfile"); hostfile && outcome.placement) {
    if (const Result<> written = write_rank_hosts(*hostfile, *snapshot, *outcome.placement); !written)
      return answer_no(written.error());
  }
  return Answer{
      (arguments.has("json") ? outcome_json : outcome_text)(as_seen_by(request, *snapshot), outcome, level),
      outcome.placement ? kYes : kNo};
}

}  // namespace

constexpr Verb kPlace{
    .summary = "say where a job would go, or why nowhere",
    .command = {.name = "nodeward place",
                .introduction =
                    "Usage: nodeward place -n SLOTS [-R STRING]... [OPTION]...\n"
                    "Says which hosts and compute units a job would get, or why none. Submits nothing.",
                .options = kPlaceOptions,
                .closing = "Exit status: 0 if the job fits, 1 if not, 2 for bad input."},
    .run = run_place,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
