// Request + machine + what is taken -> each task's CPUs and memory nodes, or the reason why not. Pure.
//
// The steps: unit_pool.hpp turns the request into interchangeable units and counting rules; packing.hpp
// narrows them for distribute=pack; assignment.hpp hands them out, falling back on the exhaustive
// search.hpp; refusal.hpp finds the clause to blame.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::planner {

struct Request {
  resreq::Affinity affinity;
  int tasks = 1;
  double memory_mb_per_task = 0;  // matters under membind=localonly
};

struct HostState {
  IdSet allowed_cpus;
  IdSet allowed_nodes;
  IdSet busy_cpus;
  std::map<int, double> available_mb;  // by node id; a node that is not here has enough
  resreq::Distribution between_jobs = resreq::Distribution::any;  // JOB_DISTRIBUTE_ON_HOST
  std::optional<IdSet> chosen_cpus;  // if set, only units that begin on one of these are handed out
};

// All of `machine`, idle, with all of its memory.
HostState idle_state(const Machine& machine);

struct TaskPlan {
  IdSet allocated;
  IdSet cpus;      // its mask: `allocated`, widened by cpubind
  IdSet reserved;  // closed to other jobs by exclusive=(...,alljobs)
  IdSet nodes;     // empty without membind
  resreq::MemoryPolicy policy = resreq::MemoryPolicy::none;
  bool operator==(const TaskPlan&) const = default;

  [[nodiscard]] IdSet held() const { return allocated | reserved; }
};

using Plan = std::vector<TaskPlan>;  // by rank

Result<Plan> plan(const Machine& machine, const Request& request, const HostState& state);

// Cheaper than planning when the answer is no, because it does not search for the clause to blame.
bool has_room(const Machine& machine, const Request& request, const HostState& state);

// Takes a task's memory off its nodes, in equal parts.
void charge_memory(const TaskPlan& task, double mb, HostState& state);

// "localonly 0-1", or "-" without a policy.
std::string memory_text(const TaskPlan& task);

// What one process gets that stands for all the tasks.
TaskPlan union_of(const Plan& plan);

}  // namespace nodeward::planner
