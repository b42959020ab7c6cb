#include "agent/ops/backends/slurm_output.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_list.hpp"

namespace nodeward::backends::slurm {
namespace {

// A node with any other word in its state is never taken for open, whatever a later Slurm adds.
constexpr std::string_view kOpenWords =
    "idle mixed allocated completing planned cloud dynamic_norm dynamic_future dynamic";
constexpr std::string_view kAbsentWords =
    "not_responding no_respond unknown future invalid_reg reboot_issued powered_down powering_down "
    "powering_up";

Error unreadable(std::string_view command, std::string_view line) {
  return fail("{}: cannot understand {}", command, quote(line));
}

// name|state|allocated/idle/other/total|load|free memory|memory|tier|partition|features|reason
Result<Node> parse_node(std::string_view line) {
  std::string_view rest = line;
  const auto next = [&] { return take_until(rest, '|'); };
  Node node{.name = std::string{next()}};
  node.state = NodeState{next()};
  node.is_closed = node.state.has("drain down fail");
  node.responds = !node.state.has(kAbsentWords);
  node.takes_jobs = node.state.has_only(kOpenWords);

  const std::vector<std::string_view> cpus = split(next(), '/');
  node.load = parse_number(next());
  node.free_mb = parse_number(next());
  node.memory_mb = parse_number(next());
  const auto tier = parse_integer<int>(next());
  if (!tier || cpus.size() != 4 || !parse_integer<int>(cpus[0]) || !parse_integer<int>(cpus[3]))
    return unreadable("sinfo", line);
  node.allocated_cpus = *parse_integer<int>(cpus[0]);
  node.cpus = *parse_integer<int>(cpus[3]);
  node.partitions.emplace_back(*tier, next());
  for (const std::string_view feature : split(next(), ',')) {
    if (feature != "(null)") node.features.emplace_back(feature);
  }
  node.reason = rest;
  return node;
}

std::string_view value_among(const std::vector<std::string_view>& assignments, std::string_view key) {
  for (std::string_view word : assignments) {
    if (take_until(word, '=') == key) return word;
  }
  return "";
}

std::optional<std::string> parameter_in(std::string_view config, std::string_view name) {
  for (std::string_view line : split(config, '\n')) {
    if (trim(take_until(line, '=')) == name) return std::string{trim(line)};
  }
  return std::nullopt;
}

}  // namespace

NodeState::NodeState(std::string_view text) {
  for (const std::string_view word : split(text, '+')) words_.push_back(lower(trim(word)));
}

bool NodeState::has(std::string_view any) const {
  return std::ranges::any_of(words(any), [&](std::string_view word) { return contains(words_, word); });
}

bool NodeState::has_only(std::string_view these) const {
  return !words_.empty() &&
         std::ranges::all_of(words_, [&](const std::string& word) { return contains(words(these), word); });
}

Result<std::vector<Node>> list_nodes(const ProgramRunner& runner) {
  constexpr const char* kFormat =
      "--Format=NodeList:0|,StateComplete:0|,CPUsState:0|,CPUsLoad:0|,FreeMem:0|,Memory:0|,PriorityTier:0|,"
      "PartitionName:0|,features_act:0|,Reason:0";
  const std::string text = NW_TRY(runner.output_of({"sinfo", "--all", "--Node", "--noheader", kFormat}));
  std::vector<Node> nodes;
  std::map<std::string, std::size_t> turns;
  // A node has a line for each of its partitions.
  for (const std::string_view line : split(text, '\n')) {
    Node node = NW_TRY(parse_node(line));
    const auto [position, is_new] = turns.emplace(node.name, nodes.size());
    if (!is_new) nodes[position->second].partitions.push_back(node.partitions.front());
    if (is_new) nodes.push_back(std::move(node));
  }
  if (nodes.empty()) return fail("sinfo lists no node");
  for (Node& node : nodes) std::ranges::stable_sort(node.partitions, {}, &std::pair<int, std::string>::first);
  return nodes;
}

// Jobs' names are left out: a user could put a whole line into one.
Result<std::vector<ListedJob>> list_jobs(const ProgramRunner& runner, const Argv& filter) {
  Argv argv{"squeue", "--all", "--noheader", "--format=%i|%u|%T|%N|%n"};
  argv.insert(argv.end(), filter.begin(), filter.end());
  const std::string text = NW_TRY(runner.output_of(argv));
  std::vector<ListedJob> jobs;
  for (std::string_view line : split(text, '\n')) {
    if (std::ranges::count(line, '|') != 4 || !is_digit(line.front())) return unreadable("squeue", line);
    const auto next = [&] { return std::string{take_until(line, '|')}; };
    ListedJob job{next(), next(), next()};
    const std::string allocated = next();
    job.nodes = NW_TRY(expand_hosts(allocated.empty() ? line : allocated).within("squeue"));
    jobs.push_back(std::move(job));
  }
  return jobs;
}

Result<std::vector<Switch>> list_switches(const ProgramRunner& runner, const Warn& warn) {
  std::vector<Switch> switches;
  if (const std::string plugin = read_parameter(runner, "TopologyPlugin").value_or("");
      plugin != "topology/tree") {
    const std::string conf =
        read_parameter(runner, "SLURM_CONF").value_or(runner.environment.get("SLURM_CONF"));
    const bool has_none =
        plugin.empty() || contains(words("(null) topology/none topology/default topology/flat"), plugin);
    const std::string shown = runner.output_of({"scontrol", "show", "topology"}).value_or("");
    if (!has_none || exists(directory_name(conf) + "/topology.yaml") ||
        shown.find("Name=") != std::string::npos) {
      warn(
          formatted("this Slurm describes its network by {}, which nodeward does not read; the snapshot has "
                    "no switches",
                    has_none ? "topology.yaml" : printable(plugin)));
    }
    return switches;
  }
  const std::string text = NW_TRY(runner.output_of({"scontrol", "show", "topology"}));
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> assignments = words(line);
    const std::string_view name = value_among(assignments, "SwitchName");
    const auto level = parse_integer<std::size_t>(value_among(assignments, "Level"));
    if (name.empty() || !level || *level > 16) return unreadable("scontrol show topology", line);
    const std::string_view members = value_among(assignments, *level == 0 ? "Nodes" : "Switches");
    switches.push_back({std::string{name}, *level, NW_TRY(expand_hosts(members))});
  }
  return switches;
}

Result<std::optional<std::time_t>> read_boot_time(ProgramRunner runner, const std::string& node) {
  runner.environment.set("SLURM_TIME_FORMAT", "%s");
  const std::string text = NW_TRY(runner.output_of({"scontrol", "show", "node", node}));
  return parse_integer<std::time_t>(value_among(words(text), "BootTime"));
}

Result<std::optional<Duration>> read_suspend_time(const ProgramRunner& runner) {
  const std::string config = NW_TRY(runner.output_of({"scontrol", "show", "config"}));
  std::optional<Duration> shortest;
  if (parameter_in(config, "SuspendProgram").value_or("(null)") == "(null)" ||
      contains(split(lower(parameter_in(config, "SuspendExcStates").value_or("")), ','), "drain"))
    return shortest;
  const auto consider = [&](std::string_view value) {
    const int seconds = parse_integer<int>(take_word(value)).value_or(0);
    if (seconds > 0)
      shortest = std::min<Duration>(shortest.value_or(Duration::max()), std::chrono::seconds{seconds});
  };
  consider(parameter_in(config, "SuspendTime").value_or(""));
  const std::string partitions =
      NW_TRY(runner.output_of({"scontrol", "--all", "--oneliner", "show", "partition"}));
  for (const std::string_view line : split(partitions, '\n'))
    consider(value_among(words(line), "SuspendTime"));
  return shortest;
}

Result<std::string> read_parameter(const ProgramRunner& runner, std::string_view name) {
  if (auto value = parameter_in(NW_TRY(runner.output_of({"scontrol", "show", "config"})), name))
    return *value;
  return fail("scontrol show config: no {}", name);
}

}  // namespace nodeward::backends::slurm
