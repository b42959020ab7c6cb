#include "agent/ops/backends/snapshots.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/ops/backends/lsf_output.hpp"
#include "agent/ops/backends/slurm_output.hpp"

namespace nodeward::backends {
namespace {

using placement::Host;
using placement::Snapshot;

Host blank_host(const Snapshot& snapshot, const std::string& name) {
  Host host{.name = name};
  host.levels.resize(snapshot.resources.size());
  host.texts.resize(snapshot.resources.size());
  host.levels[config::kServer].measured = 1;
  return host;
}

void set_value(const Snapshot& snapshot, Host& host, std::size_t resource, const std::string& value) {
  if (snapshot.resources[resource].type != config::Resource::Type::string) {
    host.levels[resource].measured = lsf::parse_load(value);
  } else if (value != "-") {
    host.texts[resource] = value;
  }
}

// Cells whose columns are not resources are passed over.
void set_values(const Snapshot& snapshot, Host& host, const lsf::Cells& cells) {
  for (const auto& [name, value] : cells) {
    const auto resource = config::find_resource(snapshot.resources, name);
    if (resource && resource != config::kServer && resource != config::kSlots)
      set_value(snapshot, host, *resource, value);
  }
}

// A dynamic host is in no file, so only lshosts knows its Boolean resources: "(mg !bigmem)".
void set_booleans(const Snapshot& snapshot, Host& host, const lsf::Cells& facts) {
  std::string names = facts.contains("RESOURCES") ? facts.at("RESOURCES") : "";
  std::ranges::replace_if(
      names, [](char c) { return contains(std::string_view{"()!"}, c); }, ' ');
  for (const std::string_view name : words(names)) {
    const auto resource = config::find_resource(snapshot.resources, name);
    if (resource && snapshot.resources[*resource].type == config::Resource::Type::boolean)
      host.levels[*resource].measured = 1;
  }
}

Host lsf_host(const Snapshot& snapshot, const config::HostSettings& settings, const lsf::BatchHost& batch,
              const lsf::Cells& facts) {
  Host host = blank_host(snapshot, batch.name);
  host.status = batch.status;
  host.slots = batch.slots.value_or(config::kUnlimitedSlots);
  host.free = std::max(0, host.slots - batch.used_slots);
  host.has_jobs = batch.running_slots + batch.suspended_slots > 0;
  host.unit = settings.unit;
  for (const auto& [resource, value] : settings.values) set_value(snapshot, host, resource, value);
  set_values(snapshot, host, facts);
  set_booleans(snapshot, host, facts);
  set_values(snapshot, host, batch.load);
  // bhosts gives the run queues for one CPU, and a snapshot for the whole host.
  for (const std::size_t queue : {config::kR15s, config::kR1m, config::kR15m}) {
    if (auto& length = host.levels[queue].measured)
      *length *= host.levels[config::kNcpus].measured.value_or(1);
  }
  return host;
}

// A node below several switches counts under the first.
void add_switches(Snapshot& snapshot, const std::vector<slurm::Switch>& switches) {
  std::map<std::string, std::optional<std::size_t>*> parent_of_node;
  for (Host& host : snapshot.hosts) parent_of_node[host.name] = &host.unit;
  for (const slurm::Switch& each : switches) {
    snapshot.units.push_back({each.name, each.level});
    while (snapshot.unit_types.size() <= each.level) {
      const std::size_t level = snapshot.unit_types.size();
      snapshot.unit_types.push_back(level == 0 ? "switch" : formatted("switch{}", level));
    }
  }
  for (std::size_t position = 0; position < switches.size(); ++position) {
    const std::size_t level = switches[position].level;
    for (const std::string& member : switches[position].members) {
      std::optional<std::size_t>* parent = level == 0 ? parent_of_node[member] : nullptr;
      for (placement::Unit& unit : std::span{snapshot.units}.first(level == 0 ? 0 : switches.size())) {
        if (unit.name == member && unit.level + 1 == level) parent = &unit.parent;
      }
      if (parent != nullptr && !*parent) *parent = position;
    }
  }
}

Host slurm_host(const Snapshot& snapshot, const slurm::Node& node) {
  Host host = blank_host(snapshot, node.name);
  host.slots = node.cpus;
  host.free = std::max(0, node.cpus - node.allocated_cpus);
  host.has_jobs = node.allocated_cpus > 0;
  if (host.free == 0) host.status = placement::HostStatus::full;
  if (!node.takes_jobs)
    host.status =
        node.responds ? placement::HostStatus::closed_by_administrator : placement::HostStatus::unavailable;
  host.levels[config::kNcpus].measured = node.cpus;
  host.levels[config::kR1m].measured = node.load;
  host.levels[config::kMem].measured = node.free_mb;
  host.levels[config::kMaxmem].measured = node.memory_mb;
  for (const std::string& feature : node.features) {
    const auto resource = config::find_resource(snapshot.resources, feature);
    if (resource >= std::size_t{config::kBuiltInCount}) host.levels[*resource].measured = 1;
  }
  return host;
}

}  // namespace

Result<Snapshot> lsf_snapshot(const ProgramRunner& runner) {
  const auto hosts = NW_TRY(runner.read({"bhosts", "-l"}, lsf::parse_hosts));
  std::map<std::string, lsf::Cells> facts;
  const std::string table = NW_TRY(runner.output_of({"lshosts", "-w"}));
  for (lsf::Cells& row : NW_TRY(lsf::parse_columns(table, "HOST_NAME").within("lshosts -w")))
    facts[row["HOST_NAME"]] = row;
  const std::string directory{runner.environment.find("LSF_ENVDIR").value_or("/etc")};
  const config::Cluster cluster = NW_TRY(config::load_hosts_and_resources(directory));

  Snapshot snapshot = placement::outline_of(cluster);
  for (const lsf::BatchHost& host : hosts)
    snapshot.hosts.push_back(lsf_host(snapshot, cluster.settings_of(host.name), host, facts[host.name]));
  return snapshot;
}

Result<Snapshot> slurm_snapshot(const ProgramRunner& runner, const Warn& warn) {
  const std::vector<slurm::Node> nodes = NW_TRY(slurm::list_nodes(runner));
  Snapshot snapshot{.resources = config::built_in_resources()};
  for (const slurm::Node& node : nodes) {
    for (const std::string& feature : node.features) {
      const bool is_name =
          !feature.empty() && is_letter(feature.front()) && std::ranges::all_of(feature, is_name_char);
      if (is_name && !config::find_resource(snapshot.resources, feature))
        snapshot.resources.push_back({feature, config::Resource::Type::boolean});
    }
  }
  for (const slurm::Node& node : nodes) snapshot.hosts.push_back(slurm_host(snapshot, node));
  add_switches(snapshot, NW_TRY(slurm::list_switches(runner, warn)));
  return snapshot;
}

}  // namespace nodeward::backends
