#include "agent/cores/planner/planner.hpp"

#include <algorithm>

#include "agent/cores/planner/packing.hpp"
#include "agent/cores/planner/refusal.hpp"
#include "agent/cores/planner/search.hpp"

namespace nodeward::planner {
namespace {

using resreq::Distribution;
using resreq::MemoryPolicy;
using Positions = std::vector<std::size_t>;

// From a task's units to its CPUs and nodes.
class TaskBuilder {
 public:
  TaskBuilder(const Machine& machine, const resreq::Affinity& affinity, const HostState& state)
      : machine_(machine), affinity_(affinity), state_(state), unit_cpus_(machine.members(affinity.unit)) {
    if (affinity.cpubind) masks_ = ids_by(*affinity.cpubind);
    if (affinity.exclusive && affinity.exclusive->all_jobs) reservations_ = ids_by(affinity.exclusive->level);
  }

  [[nodiscard]] TaskPlan build(const Positions& objects) const {
    TaskPlan task{.policy = affinity_.membind};
    IdSet borrowed_nodes;
    for (const std::size_t object : objects) {
      for (const std::size_t cpu : unit_cpus_[object]) {
        if (state_.allowed_cpus.has(machine_.cpus[cpu].id)) add_cpu(cpu, task, borrowed_nodes);
      }
    }
    task.cpus = affinity_.cpubind ? task.cpus & state_.allowed_cpus : task.allocated;
    if (task.nodes.empty()) task.nodes = borrowed_nodes;
    if (task.nodes.empty()) task.policy = MemoryPolicy::none;
    return task;
  }

 private:
  void add_cpu(std::size_t cpu, TaskPlan& task, IdSet& borrowed_nodes) const {
    task.allocated.add(machine_.cpus[cpu].id);
    if (affinity_.cpubind) task.cpus |= masks_[machine_.owner(cpu, *affinity_.cpubind)];
    if (affinity_.exclusive && !reservations_.empty())
      task.reserved |= reservations_[machine_.owner(cpu, affinity_.exclusive->level)];
    if (affinity_.membind == MemoryPolicy::none) return;
    const NumaDomain& domain = machine_.domains[machine_.cpus[cpu].numa];
    if (const auto node = local_node(domain, state_)) {
      task.nodes.add(*node);
      return;
    }
    const auto nearest =
        std::ranges::find_if(domain.nearest, [&](int node) { return state_.allowed_nodes.has(node); });
    if (nearest != domain.nearest.end()) borrowed_nodes.add(*nearest);
  }

  [[nodiscard]] std::vector<IdSet> ids_by(Level level) const {
    std::vector<IdSet> sets(machine_.cpus.size());
    for (std::size_t cpu = 0; cpu < machine_.cpus.size(); ++cpu)
      sets[machine_.owner(cpu, level)].add(machine_.cpus[cpu].id);
    return sets;
  }

  const Machine& machine_;
  const resreq::Affinity& affinity_;
  const HostState& state_;
  std::vector<Positions> unit_cpus_;
  std::vector<IdSet> masks_;
  std::vector<IdSet> reservations_;
};

// Of the zones that fit, the one that can be packed into the fewest NUMA domains.
UnitPool pack_into_best_zone(const PlanningInput& input, const UnitPool& first_fitting) {
  UnitPool best = pack(first_fitting, input.demand);
  const auto domains = [](const UnitPool& pool) {
    std::size_t count = 0;
    for (const UnitPool& part : split_by(pool, &FreeUnit::numa)) count += part.front().domains;
    return count;
  };
  SearchBudget budget;
  for (const UnitPool& zone : split_by(input.pool, &FreeUnit::zone)) {
    if (zone.front().zone == first_fitting.front().zone || domains(best) == 1 ||
        !assign(zone, input.demand, {}, budget))
      continue;
    UnitPool packed = pack(zone, input.demand);
    if (domains(packed) < domains(best)) best = std::move(packed);
  }
  return best;
}

}  // namespace

HostState idle_state(const Machine& machine) {
  HostState state{.allowed_cpus = machine.cpu_ids(), .allowed_nodes = machine.node_ids()};
  for (const MemoryNode& node : machine.nodes) {
    if (node.mb > 0) state.available_mb[node.id] = static_cast<double>(node.mb);
  }
  return state;
}

Result<Plan> plan(const Machine& machine, const Request& request, const HostState& state) {
  const PlanningInput input = make_planning_input(machine, request, state);
  SearchBudget budget;
  const auto zone = first_fitting_zone(input, budget);
  if (!zone) return explain_refusal(machine, request, state);

  const UnitPool pool =
      request.affinity.distribute == Distribution::pack ? pack_into_best_zone(input, *zone) : *zone;
  budget = {};
  auto tasks =
      assign(pool, input.demand, {.balanced = request.affinity.distribute == Distribution::balance}, budget);
  // A balanced start can use up the search budget even where the plain start has just succeeded. The plain
  // start is then used.
  if (!tasks) tasks = assign(pool, input.demand, {}, budget = {});
  if (!tasks) return explain_refusal(machine, request, state);

  for (Positions& units : *tasks) {
    for (std::size_t& unit : units) unit = pool[unit].object;
    std::ranges::sort(units);
  }
  // Ranks follow the machine's order, so that neighbouring ranks are neighbours in it.
  std::ranges::sort(*tasks);
  const TaskBuilder builder{machine, request.affinity, state};
  Plan result;
  result.reserve(tasks->size());
  for (const Positions& objects : *tasks) result.push_back(builder.build(objects));
  return result;
}

bool has_room(const Machine& machine, const Request& request, const HostState& state) {
  SearchBudget budget;
  return first_fitting_zone(make_planning_input(machine, request, state), budget).has_value();
}

void charge_memory(const TaskPlan& task, double mb, HostState& state) {
  const std::vector<int> nodes = task.nodes.ids();
  for (const int node : nodes) {
    if (const auto known = state.available_mb.find(node); known != state.available_mb.end())
      known->second = std::max(0.0, known->second - mb / static_cast<double>(nodes.size()));
  }
}

std::string memory_text(const TaskPlan& task) {
  return task.policy == MemoryPolicy::none ? "-"
                                           : formatted("{} {}", to_string(task.policy), task.nodes.ranges());
}

TaskPlan union_of(const Plan& plan) {
  TaskPlan all;
  for (const TaskPlan& task : plan) {
    all.allocated |= task.allocated;
    all.cpus |= task.cpus;
    all.reserved |= task.reserved;
    all.nodes |= task.nodes;
    if (task.policy != MemoryPolicy::none) all.policy = task.policy;
  }
  return all;
}

}  // namespace nodeward::planner
