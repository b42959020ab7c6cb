#include "agent/cores/planner/refusal.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/cores/planner/search.hpp"

namespace nodeward::planner {
namespace {

using resreq::Affinity;

std::string_view noun(Level level) { return level == Level::numa ? "NUMA node" : to_string(level); }

std::size_t largest_part(const UnitPool& pool, std::size_t FreeUnit::*field) {
  std::size_t largest = 0;
  for (const UnitPool& part : split_by(pool, field)) largest = std::max(largest, part.size());
  return largest;
}

// The request with the clauses so far, which is the first not to fit.
struct Failure {
  const Machine& machine;
  const Request& request;
  const HostState& state;
  const PlanningInput& input;

  [[nodiscard]] std::string units(std::size_t count) const {
    return counted(count, noun(request.affinity.unit));
  }

  [[nodiscard]] std::size_t tasks_that_fit() const {
    PlanningInput fewer = input;
    std::size_t fit = 0;
    for (std::size_t too_many = input.demand.tasks; fit + 1 < too_many;) {
      fewer.demand.tasks = (fit + too_many) / 2;
      SearchBudget budget;
      (first_fitting_zone(fewer, budget) ? fit : too_many) = fewer.demand.tasks;
    }
    return fit;
  }
};

std::string blame_unit(const Failure& failure) {
  const Demand& demand = failure.input.demand;
  HostState unclaimed = failure.state;
  unclaimed.busy_cpus = {};
  const std::size_t usable = make_planning_input(failure.machine, failure.request, unclaimed).pool.size();
  const bool is_masked = !unclaimed.allowed_cpus.includes(failure.machine.cpu_ids());
  const std::string_view unit = to_string(failure.request.affinity.unit);
  return formatted("{}({}){}: needs {}{}; {} of {} free{}", unit, demand.units,
                   demand.groups > 1 ? formatted("*{}", demand.groups) : "", failure.units(demand.total()),
                   demand.tasks > 1 ? formatted(" for {} tasks", demand.tasks) : "",
                   failure.input.pool.size(), usable,
                   is_masked ? formatted(" within CPUs {}", unclaimed.allowed_cpus.ranges()) : "");
}

std::string blame_same(const Failure& failure) {
  const Demand& demand = failure.input.demand;
  const Level level = failure.request.affinity.same.value_or(Level::numa);
  const std::string need =
      formatted("same={}: needs {} on one {}", to_string(level), failure.units(demand.units), noun(level));
  std::size_t groups = 0;
  for (const UnitPool& area : split_by(failure.input.pool, &FreeUnit::area))
    groups += area.size() / demand.units;
  if (failure.input.pool.empty())
    return formatted("{}; but here a {} spans several", need, noun(failure.request.affinity.unit));
  if (groups == 0)
    return formatted("{}; the emptiest has {} free", need, largest_part(failure.input.pool, &FreeUnit::area));
  return formatted("{}, {} times; there is room for {}", need, demand.tasks * demand.groups, groups);
}

std::string blame_exclusive(const Failure& failure) {
  const Demand& demand = failure.input.demand;
  const resreq::Exclusive exclusive = failure.request.affinity.exclusive.value_or(resreq::Exclusive{});
  const std::string cells =
      counted(split_by(failure.input.pool, &FreeUnit::cell).size(), noun(exclusive.level));
  std::vector<std::string> rules;
  if (exclusive.all_jobs) rules.push_back(formatted("on {}s that no other job uses", noun(exclusive.level)));
  if (demand.cell_per_task) rules.push_back(formatted("with no two tasks on one {}", noun(exclusive.level)));
  if (demand.cell_per_group)
    rules.push_back(
        formatted("with no two of a task's {} groups on one {}", demand.groups, noun(exclusive.level)));
  return formatted("{}: needs {} of {} {}; {} free on {}, which is room for {}", to_string(exclusive),
                   counted(demand.tasks, "task"), failure.units(demand.per_task()), join(rules, ", "),
                   failure.input.pool.size(), cells, failure.tasks_that_fit());
}

std::string blame_pack(const Failure& failure) {
  const Level level = failure.request.affinity.pack_into_one.value_or(Level::numa);
  const std::size_t wanted = failure.input.demand.total();
  const std::size_t maximum = largest_part(failure.input.pool, &FreeUnit::zone);
  return formatted("distribute=pack({}=1): needs {} on one {}; the emptiest has {} free{}", to_string(level),
                   failure.units(wanted), noun(level), maximum,
                   maximum < wanted ? ""
                                    : formatted(", but room for only {} under the other clauses",
                                                counted(failure.tasks_that_fit(), "task")));
}

std::string blame_membind(const Failure& failure) {
  return formatted(
      "membind=localonly: needs {} on NUMA nodes that have usable memory; {} free there, which is room for "
      "{}",
      failure.units(failure.input.demand.total()), failure.input.pool.size(),
      counted(failure.tasks_that_fit(), "task"));
}

std::string blame_memory(const Failure& failure) {
  double max_mb = 0;
  for (const FreeUnit& unit : failure.input.pool) {
    const auto node = local_node(failure.machine.domains[unit.numa], failure.state);
    const auto known = failure.state.available_mb.find(node.value_or(-1));
    if (known != failure.state.available_mb.end()) max_mb = std::max(max_mb, known->second);
  }
  return formatted(
      "rusage[mem] with membind=localonly: needs {:.0f} MB of local memory for each of {}; the emptiest NUMA "
      "node with a free {} has {:.0f} MB, and there is room for {}",
      failure.request.memory_mb_per_task, counted(failure.input.demand.tasks, "task"),
      noun(failure.request.affinity.unit), max_mb, failure.tasks_that_fit());
}

struct AffinityClause {
  void (*add)(Request& so_far, const Request& whole);
  std::string (*blame)(const Failure&);
};

template <auto Member>
void copy(Request& so_far, const Request& whole) {
  so_far.affinity.*Member = whole.affinity.*Member;
}

constexpr auto kClauses = std::to_array<AffinityClause>({
    {copy<&Affinity::unit>, blame_unit},
    {copy<&Affinity::same>, blame_same},
    {copy<&Affinity::exclusive>, blame_exclusive},
    {copy<&Affinity::pack_into_one>, blame_pack},
    {copy<&Affinity::membind>, blame_membind},
    {[](Request& so_far, const Request& whole) { so_far = whole; }, blame_memory},
});

}  // namespace

Error explain_refusal(const Machine& machine, const Request& request, const HostState& state) {
  Request so_far{{.units_per_group = request.affinity.units_per_group, .groups = request.affinity.groups},
                 request.tasks};
  for (const auto& [add, blame] : kClauses) {
    add(so_far, request);
    const PlanningInput input = make_planning_input(machine, so_far, state);
    SearchBudget budget;
    if (first_fitting_zone(input, budget)) continue;
    const std::string reason = blame({machine, so_far, state, input});
    return {budget.is_spent() ? reason + " (as far as a bounded search could tell)" : reason};
  }
  return fail("no arrangement of {} was found", counted(static_cast<std::size_t>(request.tasks), "task"));
}

}  // namespace nodeward::planner
