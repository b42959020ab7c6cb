#include "agent/batch/protocol/cores_json.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "agent/base/text.hpp"

namespace nodeward::protocol {
namespace {

using planner::Machine;

constexpr int kLastId = kMaxIds - 1;

Result<std::vector<int>> read_ids(const Json& object, std::string_view name, int minimum = 0,
                                  int maximum = kLastId) {
  std::vector<int> ids;
  const auto add_id = [&](const Json& id) -> Result<> {
    ids.push_back(NW_TRY(as_integer(id, minimum, maximum)));
    return Ok{};
  };
  NW_TRY(for_each_item(object, name, add_id));
  return ids;
}

// "0-3,8" or [0, 1, 2, 3, 8].
Result<IdSet> read_id_set(const Json& object, std::string_view name, IdSet fallback) {
  const Json& value = member(object, name);
  if (value.is_null()) return fallback;
  if (value.is_string()) return IdSet::parse(value.get<std::string>()).within(name);
  IdSet set;
  for (const int id : NW_TRY(read_ids(object, name))) set.add(id);
  return set;
}

Result<planner::Cpu> read_cpu(const Json& row) {
  std::array<std::size_t, 5> fields{};
  if (!row.is_array() || row.size() != fields.size()) return fail("expected [id, core, l3, socket, numa]");
  for (std::size_t i = 0; i < fields.size(); ++i)
    fields.at(i) = static_cast<std::size_t>(NW_TRY(as_integer(row[i], 0, kLastId)));
  return planner::Cpu{static_cast<int>(fields[0]), fields[1], fields[2], fields[3], fields[4]};
}

Result<> check_no_gaps(const Machine& machine) {
  for (const auto level : {resreq::Level::core, resreq::Level::socket, resreq::Level::numa}) {
    if (contains(machine.members(level), std::vector<std::size_t>{}))
      return fail("cpus: the {} numbers leave a gap", to_string(level));
  }
  return Ok{};
}

}  // namespace

Json machine_to_json(const Machine& machine) {
  Json json{{"sockets", machine.socket_ids}, {"nodes", Json::array()}};
  for (const planner::Cpu& cpu : machine.cpus)
    json["cpus"].push_back({cpu.id, cpu.core, cpu.l3, cpu.socket, cpu.numa});
  for (const planner::NumaDomain& domain : machine.domains)
    json["domains"].push_back({{"id", domain.id}, {"local", domain.local}, {"nearest", domain.nearest}});
  for (const planner::MemoryNode& node : machine.nodes)
    json["nodes"].push_back({{"id", node.id}, {"mb", node.mb}});
  return json;
}

Result<Machine> read_machine(const Json& json) {
  constexpr int kMaxInt = std::numeric_limits<int>::max();
  Machine machine{.socket_ids = NW_TRY(read_ids(json, "sockets", -1, kMaxInt))};
  const auto add_cpu = [&](const Json& row) -> Result<> {
    machine.cpus.push_back(NW_TRY(read_cpu(row)));
    return Ok{};
  };
  NW_TRY(for_each_item(json, "cpus", add_cpu));
  const auto add_domain = [&](const Json& each) -> Result<> {
    planner::NumaDomain& domain = machine.domains.emplace_back();
    domain.id = NW_TRY(integer_in(each, "id", -1, kLastId));
    domain.local = NW_TRY(read_ids(each, "local"));
    domain.nearest = NW_TRY(read_ids(each, "nearest"));
    return Ok{};
  };
  NW_TRY(for_each_item(json, "domains", add_domain));
  const auto add_node = [&](const Json& node) -> Result<> {
    machine.nodes.push_back({NW_TRY(integer_in(node, "id", 0, kLastId)),
                             static_cast<std::uint64_t>(NW_TRY(integer_in(node, "mb", 0, kMaxInt, 0)))});
    return Ok{};
  };
  NW_TRY(for_each_item(json, "nodes", add_node));
  NW_TRY(check_numbering(machine));
  NW_TRY(check_no_gaps(machine));
  return machine;
}

void add_cores(const placement::Cores& cores, Json& host) {
  const planner::HostState idle = idle_state(*cores.machine);
  const auto add = [&](const char* name, const IdSet& ids, const IdSet& usual) {
    if (ids != usual) host[name] = ids.ranges();
  };
  add("busy", cores.state.busy_cpus, {});
  add("claimed", cores.claimed, {});
  add("allowed_cpus", cores.state.allowed_cpus, idle.allowed_cpus);
  add("allowed_nodes", cores.state.allowed_nodes, idle.allowed_nodes);
  if (cores.state.available_mb != idle.available_mb) {
    Json& memory = host["node_mb"] = Json::object();
    for (const auto& [node, mb] : cores.state.available_mb) memory[std::to_string(node)] = mb;
  }
  if (const auto between = cores.state.between_jobs; between != resreq::Distribution::any)
    host["distribute"] = between == resreq::Distribution::pack ? "pack" : "balance";
}

Result<placement::Cores> read_cores(const Json& host, std::shared_ptr<const Machine> machine) {
  planner::HostState state = idle_state(*machine);
  state.busy_cpus = NW_TRY(read_id_set(host, "busy", {}));
  state.allowed_cpus = NW_TRY(read_id_set(host, "allowed_cpus", state.allowed_cpus));
  state.allowed_nodes = NW_TRY(read_id_set(host, "allowed_nodes", state.allowed_nodes));
  const std::string between_jobs = NW_TRY(string_in(host, "distribute", "any"));
  state.between_jobs = NW_TRY(resreq::parse_distribution(between_jobs).within("distribute"));
  if (!member(host, "node_mb").is_null()) state.available_mb.clear();
  const auto add_memory = [&](const std::string& name, const Json& mb) -> Result<> {
    const auto node = parse_integer<int>(name);
    if (!node || !mb.is_number()) return fail("expected a node's number and its free MB");
    state.available_mb[*node] = std::max(0.0, mb.get<double>());
    return Ok{};
  };
  NW_TRY(for_each_entry(host, "node_mb", add_memory));
  IdSet claimed = NW_TRY(read_id_set(host, "claimed", {}));
  return placement::Cores{std::move(machine), std::move(state), std::move(claimed)};
}

}  // namespace nodeward::protocol
