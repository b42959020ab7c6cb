// A request on a machine, reduced to free units and the rules for counting them.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "agent/cores/planner/planner.hpp"

namespace nodeward::planner {

// One free thread, core, socket or NUMA domain. A field that names something is a position, below the
// machine's CPU count.
struct FreeUnit {
  std::size_t object;  // in Machine::members(the request's unit)
  std::size_t l3;
  std::size_t socket;
  std::size_t numa;     // its first
  std::size_t domains;  // how many it covers: a socket can hold several
  std::size_t area;     // a group lies in one area: same=
  std::size_t cell;     // what exclusive= keeps apart
  std::size_t zone;     // the job lies in one zone: pack(LEVEL=1)
};

using UnitPool = std::vector<FreeUnit>;  // most wanted first

struct Demand {
  std::size_t tasks = 1;
  std::size_t groups = 1;       // in a task
  std::size_t units = 1;        // in a group
  bool cell_per_task = false;   // injob
  bool cell_per_group = false;  // intask
  std::size_t positions = 0;    // every position is below this
  // For each NUMA domain, how many units its memory can serve. Empty: memory is no limit.
  std::vector<std::size_t> room;

  [[nodiscard]] std::size_t per_task() const { return groups * units; }
  [[nodiscard]] std::size_t total() const { return tasks * per_task(); }
  // Whether a cell that group number `holder` uses is closed to group `group`. Groups count across tasks.
  [[nodiscard]] bool closes(std::size_t holder, std::size_t group) const {
    return holder / groups == group / groups ? cell_per_group && holder != group : cell_per_task;
  }
};

struct PlanningInput {
  UnitPool pool;
  Demand demand;
};

PlanningInput make_planning_input(const Machine& machine, const Request& request, const HostState& state);

// The pool cut up by one field, the parts in the order of their first units.
std::vector<UnitPool> split_by(const UnitPool& pool, std::size_t FreeUnit::*field);

// The node that holds the domain's local memory, if it has any that this process may use.
std::optional<int> local_node(const NumaDomain& domain, const HostState& state);

// For each task, the positions of its units in the pool.
using UnitsByTask = std::vector<std::vector<std::size_t>>;

}  // namespace nodeward::planner
