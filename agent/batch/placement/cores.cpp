#include "agent/batch/placement/cores.hpp"

#include <algorithm>

#include "agent/cores/planner/search.hpp"

namespace nodeward::placement {
namespace {

// Cheaper than planning when the answer is no, because it does not search for the clause to blame.
bool has_room(const planner::Machine& machine, const planner::Request& request,
              const planner::HostState& state) {
  planner::SearchBudget budget;
  return first_fitting_zone(make_planning_input(machine, request, state), budget).has_value();
}

planner::HostState emptied(const Cores& cores) {
  planner::HostState state = cores.state;
  state.busy_cpus = {};
  state.available_mb = idle_state(*cores.machine).available_mb;
  return state;
}

}  // namespace

CoreFitter::CoreFitter(const Request& request, const ResourceUse& usage) : request_(request) {
  for (const ResourceUse::Need& need : usage.needs()) {
    if (need.resource == config::kMem) memory_ = &need;
  }
}

planner::Request CoreFitter::request_for(int tasks) const {
  planner::Request request{*request_.requirement.affinity, tasks};
  if (memory_ != nullptr && request.affinity.membind == resreq::MemoryPolicy::localonly)
    request.memory_mb_per_task =
        memory_->per == ResourceUse::Per::task ? memory_->amount : memory_->amount / tasks;
  return request;
}

bool CoreFitter::fewer_always_fit() const {
  return request_for(1).memory_mb_per_task == request_for(2).memory_mb_per_task;
}

bool CoreFitter::fits(const Cores& cores, int tasks) const {
  if (std::cmp_greater(tasks, cores.machine->cpus.size())) return false;
  return request_.assumes_any_load ? has_room(*cores.machine, request_for(tasks), emptied(cores))
                                   : has_room(*cores.machine, request_for(tasks), cores.state);
}

int CoreFitter::max_tasks(const Cores& cores, int tasks, int step) const {
  int maximum = std::min(tasks, static_cast<int>(cores.machine->cpus.size())) / step;
  const bool can_bisect = fewer_always_fit();
  int known = 0;
  // All the tasks are tried first, because they usually fit.
  for (int tried = maximum; known < maximum; tried = can_bisect ? (known + maximum + 1) / 2 : maximum) {
    if (fits(cores, tried * step)) {
      known = tried;
    } else {
      maximum = tried - 1;
    }
  }
  return known * step;
}

Result<planner::Plan> CoreFitter::plan(const Cores& cores, int tasks) const {
  const planner::Request request = request_for(tasks);
  if (request_.assumes_any_load) return planner::plan(*cores.machine, request, emptied(cores));
  if (!cores.claimed.empty()) {
    planner::HostState polite = cores.state;
    polite.busy_cpus |= cores.claimed;
    if (has_room(*cores.machine, request, polite)) return planner::plan(*cores.machine, request, polite);
  }
  return planner::plan(*cores.machine, request, cores.state);
}

}  // namespace nodeward::placement
