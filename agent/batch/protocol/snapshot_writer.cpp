#include <algorithm>
#include <array>

#include "agent/batch/protocol/cores_json.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"

namespace nodeward::protocol {
namespace {

using Texts = std::vector<std::string>;

// Empty for none.
std::string value_to_json(const config::Resource& resource, const placement::ResourceLevel& level,
                          std::string_view text) {
  if (resource.type == config::Resource::Type::string) return text.empty() ? "" : json_string(text);
  const auto value = level.for_scheduling(resource);
  if (!value) return "";
  return resource.type == config::Resource::Type::boolean ? formatted("{}", *value != 0)
                                                          : json_number(*value);
}

JsonObject host_to_json(const placement::Snapshot& snapshot, const placement::Host& host) {
  JsonObject json;
  json.add("name", json_string(host.name)).add("slots", std::to_string(host.slots));
  json.add("free", std::to_string(std::clamp(host.free, 0, host.slots)))
      .add("status", json_string(host.status.word()));
  if (host.has_jobs != (host.free < host.slots)) json.add("has_jobs", formatted("{}", host.has_jobs));
  JsonObject load;
  JsonObject resources;
  JsonObject reserved;
  for (std::size_t i = 0; i < snapshot.resources.size(); ++i) {
    const config::Resource& resource = snapshot.resources[i];
    const std::string value = value_to_json(resource, host.levels[i], host.texts[i]);
    if (value.empty()) continue;
    (resource.is_dynamic ? load : resources).add(resource.name, value);
    if (host.levels[i].reserved > 0) reserved.add(resource.name, json_number(host.levels[i].reserved));
  }
  json.add("load", load.text());
  if (!resources.empty()) json.add("resources", resources.text());
  if (!reserved.empty()) json.add("reserved", reserved.text());
  if (host.promised_mb > 0) json.add("promised_mb", json_number(host.promised_mb));
  Texts pools;
  for (const std::size_t pool : host.pools) pools.push_back(std::to_string(pool));
  if (!pools.empty()) json.add("pools", json_array(pools));
  return json;
}

void add_hosts(const placement::Snapshot& snapshot, JsonObject& json) {
  Texts hosts;
  Texts machine_texts;
  std::vector<const planner::Machine*> machines;
  for (const placement::Host& host : snapshot.hosts) {
    JsonObject object = host_to_json(snapshot, host);
    if (host.cores) {
      auto known = std::ranges::find_if(machines, [&](const planner::Machine* each) {
        return each == host.cores->machine.get() || *each == *host.cores->machine;
      });
      if (known == machines.end()) {
        known = machines.insert(known, host.cores->machine.get());
        machine_texts.push_back(machine_to_json(**known));
      }
      object.add("topology", std::to_string(known - machines.begin()));
      add_cores(*host.cores, object);
    }
    hosts.push_back(object.text());
  }
  json.add("hosts", json_lines(hosts));
  if (!machines.empty()) json.add("machines", json_lines(machine_texts));
}

void add_units(const placement::Snapshot& snapshot, JsonObject& json) {
  Texts types;
  for (const std::string& type : snapshot.unit_types) types.push_back(json_string(type));
  json.add("compute_unit_types", json_array(types));
  if (snapshot.default_unit_level != 0)
    json.add("default_compute_unit_type", types[snapshot.default_unit_level]);
  std::vector<Texts> members(snapshot.units.size());
  for (const placement::Host& host : snapshot.hosts) {
    if (host.unit) members[*host.unit].push_back(json_string(host.name));
  }
  for (const placement::Unit& unit : snapshot.units) {
    if (unit.parent) members[*unit.parent].push_back(json_string(unit.name));
  }
  Texts units;
  for (const placement::Unit& unit : snapshot.units) {
    units.push_back(formatted(R"({{"name": {}, "type": {}, "members": {}}})", json_string(unit.name),
                              types[unit.level], json_array(members[units.size()])));
  }
  json.add("compute_units", json_lines(units));
}

void add_resources(const placement::Snapshot& snapshot, JsonObject& json) {
  constexpr std::array kTypes{"numeric", "boolean", "string"};
  Texts declared;
  for (const config::Resource& each : std::span{snapshot.resources}.subspan(config::kBuiltInCount)) {
    if (each.is_built_in) continue;
    declared.push_back(formatted(
        R"({{"name": {}, "type": "{}", "dynamic": {}, "increasing": {}, "size": {}, "shared": {}}})",
        json_string(each.name), kTypes.at(static_cast<std::size_t>(each.type)), each.is_dynamic,
        each.increasing, each.is_size, each.is_shared));
  }
  if (!declared.empty()) json.add("declared_resources", json_lines(declared));
  Texts pools;
  for (const placement::Pool& pool : snapshot.pools) {
    const config::Resource& resource = snapshot.resources[pool.resource];
    const std::string value = value_to_json(resource, pool.level, pool.text);
    pools.push_back(formatted(R"({{"resource": {}, "value": {}, "reserved": {}}})",
                              json_string(resource.name), value.empty() ? "null" : value,
                              json_number(std::max(0.0, pool.level.reserved))));
  }
  if (!pools.empty()) json.add("pools", json_lines(pools));
}

}  // namespace

std::string to_json(const placement::Snapshot& snapshot) {
  JsonObject json;
  add_hosts(snapshot, json);
  add_units(snapshot, json);
  add_resources(snapshot, json);
  if (snapshot.size_unit != 'M') json.add("size_unit", json_string(std::string{snapshot.size_unit, 'B'}));
  if (snapshot.reserves_per_task) json.add("reserves_per_task", "true");
  return json.text(",\n ") + "\n";
}

}  // namespace nodeward::protocol
