#include "agent/ops/backends/slurm_output.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_list.hpp"

namespace nodeward::backends::slurm {
namespace {

constexpr auto kOpenStates =
    std::to_array<std::string_view>({"idle", "mixed", "allocated", "completing", "planned"});
constexpr auto kClosedStates =
    std::to_array<std::string_view>({"drained", "draining", "down", "fail", "failing"});
constexpr auto kSetAsideStates =
    std::to_array<std::string_view>({"maint", "reserved", "perfctrs", "blocked"});
constexpr auto kAbsentStates = std::to_array<std::string_view>(
    {"unknown", "future", "inval", "reboot", "reboot_issued", "reboot_requested", "power_down", "power_up",
     "powered_down", "powering_down", "powering_up"});

Error unreadable(std::string_view command, std::string_view line) {
  return fail("{}: cannot understand {}", command, quote(line));
}

// name|state|allocated/idle/other/total|load|free memory|memory|tier|partition|features|reason
Result<Node> parse_node(std::string_view line) {
  std::string_view rest = line;
  const auto next = [&] { return take_until(rest, '|'); };
  Node node{.name = std::string{next()}};
  const std::string_view marked = next();
  const std::string_view state = marked.substr(0, marked.find_first_of("*~#!%$@^-+"));
  node.is_closed = contains(kClosedStates, state);
  node.responds = !contains(marked, '*') && !contains(kAbsentStates, state);
  node.takes_jobs = node.responds && contains(kOpenStates, state);
  const bool is_known = node.is_closed || contains(kOpenStates, state) || contains(kSetAsideStates, state) ||
                        contains(kAbsentStates, state);

  const std::vector<std::string_view> cpus = split(next(), '/');
  node.load = parse_number(next());
  node.free_mb = parse_number(next());
  node.memory_mb = parse_number(next());
  const auto tier = parse_integer<int>(next());
  if (!is_known || !tier || cpus.size() != 4 || !parse_integer<int>(cpus[0]) || !parse_integer<int>(cpus[3]))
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

}  // namespace

Result<std::vector<Node>> list_nodes(const ProgramRunner& runner) {
  const std::string text = NW_TRY(
      runner.output_of({"sinfo", "--all", "--Node", "--noheader", "--format=%N|%T|%C|%O|%e|%m|%p|%R|%b|%E"}));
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

Result<std::string> read_parameter(const ProgramRunner& runner, std::string_view name) {
  const std::string text = NW_TRY(runner.output_of({"scontrol", "show", "config"}));
  for (std::string_view line : split(text, '\n')) {
    if (trim(take_until(line, '=')) == name) return std::string{trim(line)};
  }
  return fail("scontrol show config: no {}", name);
}

}  // namespace nodeward::backends::slurm
