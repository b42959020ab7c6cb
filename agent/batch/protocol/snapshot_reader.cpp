#include <nlohmann/json.hpp>
#include <unordered_map>

#include "agent/base/text.hpp"
#include "agent/batch/protocol/cores_json.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/lsf/config/cluster.hpp"

namespace nodeward::protocol {
namespace {

using config::Resource;
using PositionsByName = std::unordered_map<std::string, std::size_t>;
using SharedMachine = std::shared_ptr<const planner::Machine>;

constexpr std::size_t kMaxDeclared = 1000;
constexpr std::size_t kMaxUnitTypes = 16;
constexpr std::size_t kMaxHostValues = 5'000'000;  // hosts times resources

// The text holds the load as used for scheduling. The reservation is subtracted to get the measured load.
Result<> read_value(const Resource& resource, const Json& value, double reserved,
                    placement::ResourceLevel& level, std::string& text) {
  if (value.is_null()) return Ok{};
  if (resource.type == Resource::Type::string) {
    text = NW_TRY(as_string(value));
  } else if (resource.type == Resource::Type::boolean) {
    const bool is_set = value.is_number() ? value != 0 : NW_TRY(as_flag(value));
    level = {is_set ? 1 : 0};
  } else {
    const double number = NW_TRY(as_number(value));
    level = {resource.increasing ? number - reserved : number + reserved, reserved};
  }
  return Ok{};
}

Result<std::size_t> position_among(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  return fail("unknown type {}{}", quote(name),
              suggest(name, std::vector<std::string_view>{names.begin(), names.end()}));
}

Result<std::size_t> read_position(const Json& json, std::size_t count, std::string_view list) {
  if (count == 0) return fail("the snapshot has no {}", list);
  return static_cast<std::size_t>(NW_TRY(as_integer(json, 0, static_cast<int>(count) - 1)));
}

class SnapshotReader {
 public:
  SnapshotReader(const Json& top, const MachineLoader& load_machine)
      : top_(top), load_machine_(load_machine) {}

  Result<placement::Snapshot> run() && {
    NW_TRY(expect_object(top_));
    NW_TRY(expect_array(member(top_, "hosts")).within("hosts"));
    NW_TRY(read_parameters());
    NW_TRY(each_object("declared_resources", &SnapshotReader::read_declaration));
    NW_TRY(each_object("hosts", &SnapshotReader::declare_values));
    if (member(top_, "hosts").size() * snapshot_.resources.size() > kMaxHostValues)
      return fail("hosts times resources is more than {}", kMaxHostValues);
    config::add_topology_resources(snapshot_.resources);
    NW_TRY(each_object("pools", &SnapshotReader::read_pool));
    NW_TRY(each_object("machines", &SnapshotReader::add_machine));
    NW_TRY(each_object("hosts", &SnapshotReader::read_host));
    const auto add_type = [&](const Json& type) -> Result<> {
      return add_unit_type(NW_TRY(as_string(type)));
    };
    NW_TRY(for_each_item(top_, "compute_unit_types", add_type));
    NW_TRY(each_object("compute_units", &SnapshotReader::read_unit));
    NW_TRY(each_object("compute_units", &SnapshotReader::read_members));
    if (constexpr std::string_view kKey = "default_compute_unit_type"; !member(top_, kKey).is_null()) {
      const std::string type = NW_TRY(string_in(top_, kKey));
      snapshot_.default_unit_level = NW_TRY(position_among(snapshot_.unit_types, type).within(kKey));
    }
    return std::move(snapshot_);
  }

 private:
  Result<> each_object(std::string_view name, Result<> (SnapshotReader::*read)(const Json&)) {
    return for_each_item(top_, name, [&](const Json& item) -> Result<> {
      NW_TRY(expect_object(item));
      return (this->*read)(item);
    });
  }

  Result<> read_parameters() {
    const auto unit = resreq::parse_size_unit(NW_TRY(string_in(top_, "size_unit", "MB")));
    if (!unit) return fail("size_unit: expected KB, MB, GB or the like");
    snapshot_.size_unit = *unit;
    snapshot_.reserves_per_task = NW_TRY(flag_in(top_, "reserves_per_task", false));
    return Ok{};
  }

  Result<> declare(Resource resource) {
    if (resource.name.empty() || !std::ranges::all_of(resource.name, is_name_char))
      return fail("a resource's name has only letters, digits and underscores");
    if (snapshot_.resources.size() == config::kBuiltInCount + kMaxDeclared)
      return fail("more than {} resources", kMaxDeclared);
    snapshot_.resources.push_back(std::move(resource));
    return Ok{};
  }

  Result<> read_declaration(const Json& json) {
    Resource resource{.name = NW_TRY(string_in(json, "name"))};
    if (find_resource(snapshot_.resources, resource.name))
      return fail("{} is declared already", quote(resource.name));
    const std::string type = NW_TRY(string_in(json, "type", "numeric"));
    resource.type =
        static_cast<Resource::Type>(NW_TRY(position_among({"numeric", "boolean", "string"}, type)));
    resource.is_dynamic = NW_TRY(flag_in(json, "dynamic", false));
    resource.increasing = NW_TRY(flag_in(json, "increasing", resource.is_dynamic));
    resource.is_size = NW_TRY(flag_in(json, "size", false));
    resource.is_shared = NW_TRY(flag_in(json, "shared", false));
    return declare(std::move(resource));
  }

  // Calls `read` with each name and value of the host. An array of resources names Booleans.
  template <typename Read>
  static Result<> each_value(const Json& host, Read read) {
    NW_TRY(for_each_entry(
        host, "load", [&](const std::string& name, const Json& value) { return read(name, value, true); }));
    if (member(host, "resources").is_array()) {
      return for_each_item(host, "resources", [&](const Json& name) -> Result<> {
        return read(NW_TRY(as_string(name)), Json(true), false);
      });
    }
    return for_each_entry(host, "resources", [&](const std::string& name, const Json& value) {
      return read(name, value, false);
    });
  }

  // A load grows as a host gets busier; any other number is an amount that jobs use up.
  Result<> declare_values(const Json& host) {
    return each_value(host, [&](const std::string& name, const Json& value, bool is_load) -> Result<> {
      if (find_resource(snapshot_.resources, name)) return Ok{};
      const auto type = value.is_string()    ? Resource::Type::string
                        : value.is_boolean() ? Resource::Type::boolean
                                             : Resource::Type::numeric;
      return declare({.name = name, .type = type, .is_dynamic = is_load, .increasing = is_load});
    });
  }

  Result<> read_pool(const Json& json) {
    const std::string name = NW_TRY(string_in(json, "resource"));
    const auto resource = find_resource(snapshot_.resources, name);
    if (!resource || !snapshot_.resources[*resource].is_shared)
      return fail("{} is not declared as shared", quote(name));
    placement::Pool& pool = snapshot_.pools.emplace_back(placement::Pool{*resource});
    const double reserved = NW_TRY(amount_in(json, "reserved"));
    return read_value(snapshot_.resources[*resource], member(json, "value"), reserved, pool.level, pool.text)
        .within("value");
  }

  Result<> add_machine(const Json& json) {
    machines_.push_back(std::make_shared<const planner::Machine>(NW_TRY(read_machine(json))));
    return Ok{};
  }

  Result<SharedMachine> machine_of(const Json& topology) {
    if (topology.is_number()) return machines_[NW_TRY(read_position(topology, machines_.size(), "machines"))];
    const std::string source = NW_TRY(as_string(topology));
    if (!load_machine_) return fail("only `nodeward place` can load {}", quote(source));
    SharedMachine& machine = loaded_[source];
    if (!machine) machine = std::make_shared<const planner::Machine>(NW_TRY(load_machine_(source)));
    return machine;
  }

  Result<> read_host(const Json& json) {
    placement::Host& host = snapshot_.hosts.emplace_back();
    host.name = NW_TRY(string_in(json, "name"));
    if (printable(host.name) != host.name || std::ranges::any_of(host.name, is_blank))
      return fail("name: {} holds a blank or a control character", quote(host.name));
    if (!hosts_.emplace(host.name, hosts_.size()).second) return fail("a second host {}", quote(host.name));
    host.free = NW_TRY(integer_in(json, "free", 0, config::kUnlimitedSlots));
    host.slots = NW_TRY(integer_in(json, "slots", host.free, config::kUnlimitedSlots, host.free));
    host.status = placement::HostStatus::from_word(NW_TRY(string_in(json, "status", "ok")));
    host.has_jobs = NW_TRY(flag_in(json, "has_jobs", host.free < host.slots));
    host.promised_mb = NW_TRY(amount_in(json, "promised_mb"));
    host.levels.resize(snapshot_.resources.size());
    host.texts.resize(snapshot_.resources.size());
    const auto add_value = [&](const std::string& name, const Json& value, bool /*is_load*/) -> Result<> {
      const std::size_t position = *find_resource(snapshot_.resources, name);
      // Resources may differ only in letter case, though keys do not.
      const Json& all = member(json, "reserved");
      const double reserved = all.contains(name) ? NW_TRY(amount_in(all, name).within("reserved")) : 0;
      return read_value(snapshot_.resources[position], value, reserved, host.levels[position],
                        host.texts[position]);
    };
    NW_TRY(each_value(json, add_value));
    const auto add_pool = [&](const Json& pool) -> Result<> {
      host.pools.push_back(NW_TRY(read_position(pool, snapshot_.pools.size(), "pools")));
      return Ok{};
    };
    NW_TRY(for_each_item(json, "pools", add_pool));
    if (member(json, "topology").is_null()) return Ok{};
    SharedMachine machine = NW_TRY(machine_of(member(json, "topology")).within("topology"));
    host.cores = NW_TRY(read_cores(json, std::move(machine)));
    return Ok{};
  }

  // "rack!" is the default type, as in COMPUTE_UNIT_TYPES.
  Result<> add_unit_type(std::string name) {
    if (name.ends_with('!')) {
      name.pop_back();
      snapshot_.default_unit_level = snapshot_.unit_types.size();
    }
    if (contains(snapshot_.unit_types, name)) return fail("a second type {}", quote(name));
    if (snapshot_.unit_types.size() == kMaxUnitTypes) return fail("more than {} types", kMaxUnitTypes);
    snapshot_.unit_types.push_back(std::move(name));
    return Ok{};
  }

  Result<> read_unit(const Json& json) {
    const std::vector<std::string>& types = snapshot_.unit_types;
    placement::Unit unit{.name = NW_TRY(string_in(json, "name"))};
    const std::string type =
        NW_TRY(string_in(json, "type", types.empty() ? std::string{"unit"} : types.front()));
    if (member(top_, "compute_unit_types").empty() && !contains(types, type)) NW_TRY(add_unit_type(type));
    unit.level = NW_TRY(position_among(types, type));
    if (!units_.emplace(unit.name, units_.size()).second) return fail("a second unit {}", quote(unit.name));
    snapshot_.units.push_back(std::move(unit));
    return Ok{};
  }

  Result<> read_members(const Json& json) {
    const std::size_t position = units_[NW_TRY(string_in(json, "name"))];
    const std::size_t level = snapshot_.units[position].level;
    return for_each_item(json, "members", [&](const Json& item) -> Result<> {
      const std::string name = NW_TRY(as_string(item));
      const auto unit = units_.find(name);
      const auto host = hosts_.find(name);
      const bool is_unit = unit != units_.end() && snapshot_.units[unit->second].level < level;
      if (!is_unit && host == hosts_.end())
        return fail("{} is no host{}", quote(name),
                    unit != units_.end() || level > 0 ? ", and no unit of a finer type" : "");
      auto& owner = is_unit ? snapshot_.units[unit->second].parent : snapshot_.hosts[host->second].unit;
      if (owner) return fail("{} is in {} already", quote(name), quote(snapshot_.units[*owner].name));
      owner = position;
      return Ok{};
    });
  }

  const Json& top_;
  const MachineLoader& load_machine_;
  placement::Snapshot snapshot_{.resources = config::built_in_resources()};
  PositionsByName hosts_;
  PositionsByName units_;
  std::vector<SharedMachine> machines_;
  std::unordered_map<std::string, SharedMachine> loaded_;
};

}  // namespace

Result<placement::Snapshot> parse_snapshot(std::string_view json, const MachineLoader& load_machine) {
  if (json.size() > kLargestSnapshotBytes) return fail("larger than {} MiB", kLargestSnapshotBytes >> 20);
  const Json top = NW_TRY(parse_json(json));
  return SnapshotReader{top, load_machine}.run();
}

}  // namespace nodeward::protocol
