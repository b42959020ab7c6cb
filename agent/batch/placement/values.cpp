#include "agent/batch/placement/values.hpp"

#include <cmath>

#include "agent/base/text.hpp"

namespace nodeward::placement {
namespace {

using Type = config::Resource::Type;

double cpus_sharing(const Host& host, std::size_t resource) {
  return resource <= config::kR15m ? std::max(1.0, host.levels[config::kNcpus].measured.value_or(1)) : 1;
}

// Where sockets or cores differ, the mean is rounded up.
double count_in(const planner::Machine& machine, config::Resource::Count what) {
  using enum config::Resource::Count;
  const auto socket_count = static_cast<double>(machine.socket_ids.size());
  if (what == sockets) return socket_count;
  const auto cores = static_cast<double>(std::ranges::max(machine.cpus, {}, &planner::Cpu::core).core + 1);
  return std::ceil(what == cores_per_socket ? cores / socket_count
                                            : static_cast<double>(machine.cpus.size()) / cores);
}

}  // namespace

std::optional<std::size_t> pool_of(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  if (!snapshot.resources[resource].is_shared) return std::nullopt;
  for (const std::size_t pool : host.pools) {
    if (snapshot.pools[pool].resource == resource) return pool;
  }
  return std::nullopt;
}

ResourceLevel level_of(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  if (resource == config::kSlots) return {host.free};
  if (resource == config::kMaxslots) return {host.slots};
  if (const auto& counts = snapshot.resources[resource].counts; counts && host.cores)
    return {count_in(*host.cores->machine, *counts)};
  const auto pool = pool_of(snapshot, host, resource);
  return pool ? snapshot.pools[*pool].level : host.levels[resource];
}

std::optional<double> adjusted_value(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  const config::Resource& declared = snapshot.resources[resource];
  const ResourceLevel level = level_of(snapshot, host, resource);
  if (!level.measured) return declared.type == Type::boolean ? std::optional{0.0} : std::nullopt;
  const double value = level.reserved == 0 ? *level.measured : *level.for_scheduling(declared);
  return resource <= config::kR15m ? value / cpus_sharing(host, resource) : value;
}

std::string_view text_of(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  if (resource == config::kHname) return host.name;
  if (resource == config::kStatus) return host.status.word();
  const auto pool = pool_of(snapshot, host, resource);
  return pool ? snapshot.pools[*pool].text : host.texts[resource];
}

double ceiling_of(const Host& host, std::size_t resource) {
  if (resource == config::kSlots) return host.slots;
  if (resource == config::kMem) return host.levels[config::kMaxmem].measured.value_or(kEndless);
  if (resource == config::kSwp) return host.levels[config::kMaxswp].measured.value_or(kEndless);
  if (resource == config::kTmp) return host.levels[config::kMaxtmp].measured.value_or(kEndless);
  return kEndless;
}

std::string figure(double value) {
  return std::abs(value) < 1000 ? formatted("{:g}", value) : formatted("{}", std::round(value * 100) / 100);
}

std::string describe_value(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  const config::Resource& declared = snapshot.resources[resource];
  if (const auto text = declared.type == Type::string ? text_of(snapshot, host, resource) : ""; !text.empty())
    return formatted("{} is {}", declared.name, printable(text));
  const auto value = declared.type == Type::string ? std::nullopt : value_of(snapshot, host, resource);
  if (!value) return declared.name + " has no value";

  std::string text = formatted("{} is {}{}", declared.name, figure(*value), declared.is_size ? "MB" : "");
  const ResourceLevel level = level_of(snapshot, host, resource);
  const double cpus = cpus_sharing(host, resource);
  if (!level.measured || (level.reserved == 0 && cpus == 1)) return text;
  text += formatted(" ({} {}", figure(*level.measured), declared.is_dynamic ? "measured" : "in all");
  if (level.reserved != 0)
    text += formatted(" {} {} reserved", declared.increasing ? '+' : '-', figure(level.reserved));
  return text + (cpus == 1 ? ")" : formatted(" over {} CPUs)", figure(cpus)));
}

Result<std::size_t> known_resource(const Snapshot& snapshot, std::string_view name) {
  if (const auto found = config::find_resource(snapshot.resources, name)) return *found;
  std::vector<std::string_view> names;
  for (const config::Resource& resource : snapshot.resources) names.emplace_back(resource.name);
  const std::string hint = suggest(name, names);
  // The list of all resources would bury the message.
  return fail("unknown resource {}{}", quote(name), hint.ends_with('?') ? hint : "");
}

}  // namespace nodeward::placement
