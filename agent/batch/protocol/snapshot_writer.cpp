#include <algorithm>
#include <array>

#include "agent/base/json.hpp"
#include "agent/batch/protocol/cores_json.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"

namespace nodeward::protocol {
namespace {

Json value_to_json(const config::Resource& resource, const placement::ResourceLevel& level,
                   std::string_view text) {
  if (resource.type == config::Resource::Type::string) return or_null(std::string{text});
  const auto value = level.for_scheduling(resource);
  return value && resource.type == config::Resource::Type::boolean ? Json(*value != 0) : or_null(value);
}

Json host_to_json(const placement::Snapshot& snapshot, const placement::Host& host) {
  Json json{{"name", host.name},
            {"slots", host.slots},
            {"free", std::clamp(host.free, 0, host.slots)},
            {"status", host.status.word()},
            {"load", Json::object()}};
  if (host.has_jobs != (host.free < host.slots)) json["has_jobs"] = host.has_jobs;
  for (std::size_t i = 0; i < snapshot.resources.size(); ++i) {
    const config::Resource& resource = snapshot.resources[i];
    Json value = value_to_json(resource, host.levels[i], host.texts[i]);
    if (value.is_null()) continue;
    json[resource.is_dynamic ? "load" : "resources"][resource.name] = std::move(value);
    if (host.levels[i].reserved > 0) json["reserved"][resource.name] = host.levels[i].reserved;
  }
  if (host.promised_mb > 0) json["promised_mb"] = host.promised_mb;
  if (!host.pools.empty()) json["pools"] = host.pools;
  return json;
}

void add_hosts(const placement::Snapshot& snapshot, Json& json) {
  json["hosts"] = Json::array();
  std::vector<const planner::Machine*> machines;
  for (const placement::Host& host : snapshot.hosts) {
    Json object = host_to_json(snapshot, host);
    if (host.cores) {
      auto known = std::ranges::find_if(machines, [&](const planner::Machine* each) {
        return each == host.cores->machine.get() || *each == *host.cores->machine;
      });
      if (known == machines.end()) {
        known = machines.insert(known, host.cores->machine.get());
        json["machines"].push_back(machine_to_json(**known));
      }
      object["topology"] = known - machines.begin();
      add_cores(*host.cores, object);
    }
    json["hosts"].push_back(std::move(object));
  }
}

void add_units(const placement::Snapshot& snapshot, Json& json) {
  json["compute_unit_types"] = snapshot.unit_types;
  if (snapshot.default_unit_level != 0)
    json["default_compute_unit_type"] = snapshot.unit_types[snapshot.default_unit_level];
  Json& units = json["compute_units"] = Json::array();
  for (const placement::Unit& unit : snapshot.units)
    units.push_back(
        {{"name", unit.name}, {"type", snapshot.unit_types[unit.level]}, {"members", Json::array()}});
  for (const placement::Host& host : snapshot.hosts) {
    if (host.unit) units[*host.unit]["members"].push_back(host.name);
  }
  for (const placement::Unit& unit : snapshot.units) {
    if (unit.parent) units[*unit.parent]["members"].push_back(unit.name);
  }
}

void add_resources(const placement::Snapshot& snapshot, Json& json) {
  constexpr std::array kTypes{"numeric", "boolean", "string"};
  for (const config::Resource& each : std::span{snapshot.resources}.subspan(config::kBuiltInCount)) {
    if (each.is_built_in) continue;
    json["declared_resources"].push_back({{"name", each.name},
                                          {"type", kTypes.at(static_cast<std::size_t>(each.type))},
                                          {"dynamic", each.is_dynamic},
                                          {"increasing", each.increasing},
                                          {"size", each.is_size},
                                          {"shared", each.is_shared}});
  }
  for (const placement::Pool& pool : snapshot.pools) {
    const config::Resource& resource = snapshot.resources[pool.resource];
    json["pools"].push_back({{"resource", resource.name},
                             {"value", value_to_json(resource, pool.level, pool.text)},
                             {"reserved", std::max(0.0, pool.level.reserved)}});
  }
}

}  // namespace

std::string to_json(const placement::Snapshot& snapshot) {
  Json json;
  add_hosts(snapshot, json);
  add_units(snapshot, json);
  add_resources(snapshot, json);
  if (snapshot.size_unit != 'M') json["size_unit"] = std::string{snapshot.size_unit, 'B'};
  if (snapshot.reserves_per_task) json["reserves_per_task"] = true;
  return json_text(json, 1) + "\n";
}

}  // namespace nodeward::protocol
