#include <unordered_map>

#include "agent/base/text.hpp"
#include "agent/batch/protocol/cores_json.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/lsf/config/cluster.hpp"

namespace nodeward::placement {
namespace {

using config::Resource;
using JsonKind = Json::Kind;
using PositionsByName = std::unordered_map<std::string, std::size_t>;
using SharedMachine = std::shared_ptr<const planner::Machine>;

constexpr std::size_t kMaxDeclared = 1000;
constexpr std::size_t kMaxUnitTypes = 16;
constexpr std::size_t kMaxHostValues = 5'000'000;  // hosts times resources

// The text has the scheduling load, from which the reservation is taken out again.
Result<> read_value(const Resource& resource, const Json& value, double reserved, ResourceLevel& level,
                    std::string& text) {
  if (!value) return Ok{};
  if (resource.type == Resource::Type::string) {
    NW_TRY(value.expect(JsonKind::string));
    text = value.text;
  } else if (resource.type == Resource::Type::boolean) {
    if (value.kind != JsonKind::number) NW_TRY(value.expect(JsonKind::boolean));
    level = {value.value != 0 ? 1 : 0};
  } else {
    NW_TRY(value.expect(JsonKind::number));
    level = {resource.increasing ? value.value - reserved : value.value + reserved, reserved};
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
  return static_cast<std::size_t>(NW_TRY(json.integer(0, static_cast<std::int64_t>(count) - 1)));
}

class SnapshotReader {
 public:
  SnapshotReader(const Json& top, const MachineLoader& load_machine)
      : top_(top), load_machine_(load_machine) {}

  Result<Snapshot> run() && {
    NW_TRY(top_.expect(JsonKind::object));
    NW_TRY(top_["hosts"].expect(JsonKind::array).within("hosts"));
    NW_TRY(read_parameters());
    NW_TRY(each_object("declared_resources", &SnapshotReader::read_declaration));
    NW_TRY(each_object("hosts", &SnapshotReader::declare_values));
    if (top_["hosts"].items.size() * snapshot_.resources.size() > kMaxHostValues)
      return fail("hosts times resources is more than {}", kMaxHostValues);
    config::add_topology_resources(snapshot_.resources);
    NW_TRY(each_object("pools", &SnapshotReader::read_pool));
    NW_TRY(each_object("machines", &SnapshotReader::add_machine));
    NW_TRY(each_object("hosts", &SnapshotReader::read_host));
    const auto add_type = [&](const Json& type) -> Result<> {
      NW_TRY(type.expect(JsonKind::string));
      return add_unit_type(type.text);
    };
    NW_TRY(top_.for_each("compute_unit_types", JsonKind::array, add_type));
    NW_TRY(each_object("compute_units", &SnapshotReader::read_unit));
    NW_TRY(each_object("compute_units", &SnapshotReader::read_members));
    if (constexpr std::string_view kKey = "default_compute_unit_type"; top_[kKey]) {
      const std::string type = NW_TRY(top_.string(kKey));
      snapshot_.default_unit_level = NW_TRY(position_among(snapshot_.unit_types, type).within(kKey));
    }
    return std::move(snapshot_);
  }

 private:
  Result<> each_object(std::string_view name, Result<> (SnapshotReader::*read)(const Json&)) {
    return top_.for_each(name, JsonKind::array, [&](const Json& item) -> Result<> {
      NW_TRY(item.expect(JsonKind::object));
      return (this->*read)(item);
    });
  }

  Result<> read_parameters() {
    const auto unit = resreq::parse_size_unit(NW_TRY(top_.string("size_unit", "MB")));
    if (!unit) return fail("size_unit: expected KB, MB, GB or the like");
    snapshot_.size_unit = *unit;
    snapshot_.reserves_per_task = NW_TRY(top_.flag("reserves_per_task", false));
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
    Resource resource{.name = NW_TRY(json.string("name"))};
    if (find_resource(snapshot_.resources, resource.name))
      return fail("{} is declared already", quote(resource.name));
    const std::string type = NW_TRY(json.string("type", "numeric"));
    resource.type =
        static_cast<Resource::Type>(NW_TRY(position_among({"numeric", "boolean", "string"}, type)));
    resource.is_dynamic = NW_TRY(json.flag("dynamic", false));
    resource.increasing = NW_TRY(json.flag("increasing", resource.is_dynamic));
    resource.is_size = NW_TRY(json.flag("size", false));
    resource.is_shared = NW_TRY(json.flag("shared", false));
    return declare(std::move(resource));
  }

  // Calls `read` with each name and value of the host. An array of resources names Booleans.
  template <typename Read>
  static Result<> each_value(const Json& host, Read read) {
    NW_TRY(host.for_each("load", JsonKind::object,
                         [&](const Json& each) { return read(each.key, each, true); }));
    const bool is_list = host["resources"].kind == JsonKind::array;
    return host.for_each("resources", is_list ? JsonKind::array : JsonKind::object,
                         [&](const Json& each) -> Result<> {
                           if (!is_list) return read(each.key, each, false);
                           NW_TRY(each.expect(JsonKind::string));
                           return read(each.text, Json{JsonKind::boolean, 1}, false);
                         });
  }

  // A load grows as a host gets busier; any other number is an amount that jobs use up.
  Result<> declare_values(const Json& host) {
    return each_value(host, [&](const std::string& name, const Json& value, bool is_load) -> Result<> {
      if (find_resource(snapshot_.resources, name)) return Ok{};
      const auto type = value.kind == JsonKind::string    ? Resource::Type::string
                        : value.kind == JsonKind::boolean ? Resource::Type::boolean
                                                          : Resource::Type::numeric;
      return declare({.name = name, .type = type, .is_dynamic = is_load, .increasing = is_load});
    });
  }

  Result<> read_pool(const Json& json) {
    const std::string name = NW_TRY(json.string("resource"));
    const auto resource = find_resource(snapshot_.resources, name);
    if (!resource || !snapshot_.resources[*resource].is_shared)
      return fail("{} is not declared as shared", quote(name));
    Pool& pool = snapshot_.pools.emplace_back(Pool{*resource});
    const double reserved = NW_TRY(json.amount("reserved"));
    return read_value(snapshot_.resources[*resource], json["value"], reserved, pool.level, pool.text)
        .within("value");
  }

  Result<> add_machine(const Json& json) {
    machines_.push_back(std::make_shared<const planner::Machine>(NW_TRY(read_machine(json))));
    return Ok{};
  }

  Result<SharedMachine> machine_of(const Json& topology) {
    if (topology.kind == JsonKind::number)
      return machines_[NW_TRY(read_position(topology, machines_.size(), "machines"))];
    NW_TRY(topology.expect(JsonKind::string));
    if (!load_machine_) return fail("only `nodeward place` can load {}", quote(topology.text));
    SharedMachine& machine = loaded_[topology.text];
    if (!machine) machine = std::make_shared<const planner::Machine>(NW_TRY(load_machine_(topology.text)));
    return machine;
  }

  Result<> read_host(const Json& json) {
    Host& host = snapshot_.hosts.emplace_back();
    host.name = NW_TRY(json.string("name"));
    if (printable(host.name) != host.name || std::ranges::any_of(host.name, is_blank))
      return fail("name: {} holds a blank or a control character", quote(host.name));
    if (!hosts_.emplace(host.name, hosts_.size()).second) return fail("a second host {}", quote(host.name));
    host.free = NW_TRY(json.integer("free", 0, config::kUnlimitedSlots));
    host.slots = NW_TRY(json.integer("slots", host.free, config::kUnlimitedSlots, host.free));
    host.status = NW_TRY(json.string("status", kOk));
    host.has_jobs = NW_TRY(json.flag("has_jobs", host.free < host.slots));
    host.promised_mb = NW_TRY(json.amount("promised_mb"));
    host.levels.resize(snapshot_.resources.size());
    host.texts.resize(snapshot_.resources.size());
    const auto add_value = [&](const std::string& name, const Json& value, bool /*is_load*/) -> Result<> {
      const std::size_t position = *find_resource(snapshot_.resources, name);
      // Resources may differ only in letter case, though keys do not.
      const Json& all = json["reserved"];
      const double reserved = all[name].key == name ? NW_TRY(all.amount(name).within("reserved")) : 0;
      return read_value(snapshot_.resources[position], value, reserved, host.levels[position],
                        host.texts[position]);
    };
    NW_TRY(each_value(json, add_value));
    const auto add_pool = [&](const Json& pool) -> Result<> {
      host.pools.push_back(NW_TRY(read_position(pool, snapshot_.pools.size(), "pools")));
      return Ok{};
    };
    NW_TRY(json.for_each("pools", JsonKind::array, add_pool));
    if (!json["topology"]) return Ok{};
    SharedMachine machine = NW_TRY(machine_of(json["topology"]).within("topology"));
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
    Unit unit{.name = NW_TRY(json.string("name"))};
    const std::string type = NW_TRY(json.string("type", types.empty() ? std::string{"unit"} : types.front()));
    if (top_["compute_unit_types"].items.empty() && !contains(types, type)) NW_TRY(add_unit_type(type));
    unit.level = NW_TRY(position_among(types, type));
    if (!units_.emplace(unit.name, units_.size()).second) return fail("a second unit {}", quote(unit.name));
    snapshot_.units.push_back(std::move(unit));
    return Ok{};
  }

  Result<> read_members(const Json& json) {
    const std::size_t position = units_[json["name"].text];
    const std::size_t level = snapshot_.units[position].level;
    return json.for_each("members", JsonKind::array, [&](const Json& member) -> Result<> {
      NW_TRY(member.expect(JsonKind::string));
      const auto unit = units_.find(member.text);
      const auto host = hosts_.find(member.text);
      const bool is_unit = unit != units_.end() && snapshot_.units[unit->second].level < level;
      if (!is_unit && host == hosts_.end())
        return fail("{} is no host{}", quote(member.text),
                    unit != units_.end() || level > 0 ? ", and no unit of a finer type" : "");
      auto& owner = is_unit ? snapshot_.units[unit->second].parent : snapshot_.hosts[host->second].unit;
      if (owner) return fail("{} is in {} already", quote(member.text), quote(snapshot_.units[*owner].name));
      owner = position;
      return Ok{};
    });
  }

  const Json& top_;
  const MachineLoader& load_machine_;
  Snapshot snapshot_{.resources = config::built_in_resources()};
  PositionsByName hosts_;
  PositionsByName units_;
  std::vector<SharedMachine> machines_;
  std::unordered_map<std::string, SharedMachine> loaded_;
};

}  // namespace

Result<Snapshot> parse_snapshot(std::string_view json, const MachineLoader& load_machine) {
  if (json.size() > kLargestSnapshotBytes) return fail("larger than {} MiB", kLargestSnapshotBytes >> 20);
  const Json top = NW_TRY(Json::parse(json));
  return SnapshotReader{top, load_machine}.run();
}

}  // namespace nodeward::placement
