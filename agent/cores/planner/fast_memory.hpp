// High-bandwidth memory beside a task's cores. Pure.
#pragma once

#include "agent/cores/planner/planner.hpp"

namespace nodeward::planner {

enum class FastMemory { prefer, only };

// Of `allowed_nodes`, those that are high-bandwidth memory beside one of `cpus`.
IdSet fast_nodes(const Machine& machine, const IdSet& cpus, const IdSet& allowed_nodes);

IdSet cpus_beside_fast_memory(const Machine& machine);

// Points each task's memory policy at its fast nodes. A task that has none keeps its policy under `prefer`,
// and is an error under `only`.
Result<Plan> with_fast_memory(const Machine& machine, Plan plan, FastMemory mode, const IdSet& allowed_nodes);

}  // namespace nodeward::planner
