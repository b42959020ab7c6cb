#include "agent/cores/planner/unit_pool.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace nodeward::planner {
namespace {

using resreq::Distribution;
using resreq::MemoryPolicy;
using Positions = std::vector<std::size_t>;

// Which object of `level` holds all of `cpus`; empty if they straddle several.
std::optional<std::size_t> common_owner(const Machine& machine, const Positions& cpus, Level level) {
  const std::size_t owner = machine.owner(cpus.front(), level);
  const bool shared =
      std::ranges::all_of(cpus, [&](std::size_t cpu) { return machine.owner(cpu, level) == owner; });
  return shared ? std::optional{owner} : std::nullopt;
}

// For each object of `level`, whether another job holds any part of it.
std::vector<bool> touched(const Machine& machine, const HostState& state, Level level) {
  std::vector<bool> busy(machine.cpus.size());
  for (std::size_t cpu = 0; cpu < machine.cpus.size(); ++cpu) {
    if (state.busy_cpus.has(machine.cpus[cpu].id)) busy[machine.owner(cpu, level)] = true;
  }
  return busy;
}

// Empty where none of the CPUs has local memory.
std::optional<double> local_mb(const Machine& machine, const HostState& state, const Positions& cpus) {
  std::optional<double> mb;
  std::optional<std::size_t> counted;
  for (const std::size_t cpu : cpus) {
    const std::size_t domain = machine.cpus[cpu].numa;
    const auto node = local_node(machine.domains[domain], state);
    if (!node || std::exchange(counted, domain) == domain) continue;
    const auto known = state.available_mb.find(*node);
    mb = mb.value_or(0) +
         (known != state.available_mb.end() ? known->second : std::numeric_limits<double>::infinity());
  }
  return mb;
}

std::optional<FreeUnit> describe_unit(const Machine& machine, const resreq::Affinity& affinity,
                                      std::size_t object, const Positions& cpus) {
  const auto owner_at = [&](std::optional<Level> level) {
    return level ? common_owner(machine, cpus, *level) : 0;
  };
  const auto area = owner_at(affinity.same);
  const auto zone = owner_at(affinity.pack_into_one);
  if (!area || !zone) return std::nullopt;
  const Cpu& first = machine.cpus[cpus.front()];
  // A unit that spans several cells has them all to itself, so its first can stand for them.
  const std::size_t cell = affinity.exclusive ? machine.owner(cpus.front(), affinity.exclusive->level) : 0;
  std::size_t domains = 1;
  for (std::size_t i = 1; i < cpus.size(); ++i)
    domains += machine.cpus[cpus[i]].numa != machine.cpus[cpus[i - 1]].numa ? 1U : 0U;
  return FreeUnit{object, first.l3, first.socket, first.numa, domains, *area, cell, *zone};
}

void order_by_preference(UnitPool& pool, const Machine& machine, const Request& request,
                         const HostState& state) {
  std::vector<int> numa_rank(machine.cpus.size());
  std::vector<int> socket_rank(machine.cpus.size());
  const int step = state.between_jobs == Distribution::pack      ? 1
                   : state.between_jobs == Distribution::balance ? -1
                                                                 : 0;
  for (const FreeUnit& unit : pool) {
    numa_rank[unit.numa] += step;
    socket_rank[unit.socket] += step;
  }
  // CPUs that have no memory of their own come last for a job that cares where its memory is.
  for (std::size_t domain = 0; domain < machine.domains.size(); ++domain) {
    const bool is_remote =
        request.affinity.membind != MemoryPolicy::none && !local_node(machine.domains[domain], state);
    if (is_remote) numa_rank[domain] += 2 * kMaxIds;
  }
  const bool packs = request.affinity.distribute == Distribution::pack;
  const auto rank = [&](const FreeUnit& unit) {
    return std::tuple{packs ? unit.domains : 0, numa_rank[unit.numa], socket_rank[unit.socket], unit.object};
  };
  if (!std::ranges::is_sorted(pool, {}, rank)) std::ranges::sort(pool, {}, rank);
}

Demand make_demand(const Machine& machine, const Request& request) {
  const resreq::Exclusive exclusive = request.affinity.exclusive.value_or(resreq::Exclusive{});
  return {.tasks = static_cast<std::size_t>(request.tasks),
          .groups = static_cast<std::size_t>(request.affinity.groups),
          .units = static_cast<std::size_t>(request.affinity.units_per_group),
          .cell_per_task = exclusive.in_job && request.tasks > 1,
          .cell_per_group = exclusive.in_task && request.affinity.groups > 1,
          .positions = machine.cpus.size()};
}

}  // namespace

PlanningInput make_planning_input(const Machine& machine, const Request& request, const HostState& state) {
  const resreq::Affinity& affinity = request.affinity;
  PlanningInput input{.demand = make_demand(machine, request)};
  const Level closed_level =
      affinity.exclusive && affinity.exclusive->all_jobs ? affinity.exclusive->level : affinity.unit;
  const std::vector<bool> busy = touched(machine, state, affinity.unit);
  const std::vector<bool> closed = touched(machine, state, closed_level);
  // A task's memory is charged to its units in equal shares.
  const double mb_per_unit = request.memory_mb_per_task / static_cast<double>(input.demand.per_task());
  Positions room(machine.domains.size(), kMaxIds);
  Positions offered(machine.domains.size());
  bool memory_limits = false;

  std::vector<Positions> objects = machine.members(affinity.unit);
  for (std::size_t object = 0; object < objects.size(); ++object) {
    // A core or socket that the mask cuts through is a unit of what is left of it.
    Positions& cpus = objects[object];
    std::erase_if(cpus, [&](std::size_t cpu) { return !state.allowed_cpus.has(machine.cpus[cpu].id); });
    const auto is_closed = [&](std::size_t cpu) { return closed[machine.owner(cpu, closed_level)]; };
    if (cpus.empty() || busy[object] || std::ranges::any_of(cpus, is_closed)) continue;
    if (state.chosen_cpus && !state.chosen_cpus->has(machine.cpus[cpus.front()].id)) continue;
    const auto unit = describe_unit(machine, affinity, object, cpus);
    if (!unit) continue;
    if (affinity.membind == MemoryPolicy::localonly) {
      const auto mb = local_mb(machine, state, cpus);
      if (!mb) continue;
      constexpr double kRounding = 1e-9;
      if (mb_per_unit > 0)
        room[unit->numa] =
            static_cast<std::size_t>(std::clamp(*mb / mb_per_unit + kRounding, 0.0, double{kMaxIds}));
      memory_limits |= ++offered[unit->numa] > room[unit->numa];
    }
    input.pool.push_back(*unit);
  }
  if (memory_limits) input.demand.room = std::move(room);
  order_by_preference(input.pool, machine, request, state);
  return input;
}

std::vector<UnitPool> split_by(const UnitPool& pool, std::size_t FreeUnit::*field) {
  std::vector<UnitPool> parts;
  Positions part_after;  // by the field's value: the position of its part, plus one
  for (const FreeUnit& unit : pool) {
    if (part_after.size() <= unit.*field) part_after.resize(unit.*field + 1);
    if (part_after[unit.*field] == 0) {
      parts.emplace_back();
      part_after[unit.*field] = parts.size();
    }
    parts[part_after[unit.*field] - 1].push_back(unit);
  }
  return parts;
}

std::optional<int> local_node(const NumaDomain& domain, const HostState& state) {
  const auto found =
      std::ranges::find_if(domain.local, [&](int node) { return state.allowed_nodes.has(node); });
  return found != domain.local.end() ? std::optional{*found} : std::nullopt;
}

}  // namespace nodeward::planner
