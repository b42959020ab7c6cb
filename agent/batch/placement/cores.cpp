#include "agent/batch/placement/cores.hpp"

#include <algorithm>

#include "agent/cores/planner/near.hpp"

namespace nodeward::placement {
namespace {

planner::HostState emptied(const Cores& cores) {
  planner::HostState state = cores.state;
  state.busy_cpus = {};
  state.available_mb = idle_state(*cores.machine).available_mb;
  return state;
}

}  // namespace

CoreFitter::CoreFitter(const Request& request, const ResourceUse& usage) : request_(request), usage_(usage) {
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

bool CoreFitter::needs_near_cores() const { return request_.wants_cores_near_gpus && usage_.gpus_for(1) > 0; }

bool CoreFitter::fewer_always_fit() const {
  return !needs_near_cores() && request_for(1).memory_mb_per_task == request_for(2).memory_mb_per_task;
}

bool CoreFitter::fits(const Host& host, int tasks) const {
  const Cores& cores = *host.cores;
  if (std::cmp_greater(tasks, cores.machine->cpus.size())) return false;
  const bool has_cores = request_.assumes_any_load
                             ? has_room(*cores.machine, request_for(tasks), emptied(cores))
                             : has_room(*cores.machine, request_for(tasks), cores.state);
  return has_cores && (!needs_near_cores() || plan(host, {.slots = tasks}));
}

int CoreFitter::max_tasks(const Host& host, int tasks, int step) const {
  int maximum = std::min(tasks, static_cast<int>(host.cores->machine->cpus.size())) / step;
  const bool can_bisect = fewer_always_fit();
  int known = 0;
  // All the tasks are tried first, because they usually fit.
  for (int tried = maximum; known < maximum; tried = can_bisect ? (known + maximum + 1) / 2 : maximum) {
    if (fits(host, tried * step)) {
      known = tried;
    } else {
      maximum = tried - 1;
    }
  }
  return known * step;
}

Result<HostShare> CoreFitter::plan(const Host& host, HostShare share) const {
  const Cores& cores = *host.cores;
  if (request_.assumes_any_load) return plan_in(host, std::move(share), emptied(cores));
  if (!cores.claimed.empty()) {
    planner::HostState polite = cores.state;
    polite.busy_cpus |= cores.claimed;
    if (Result<HostShare> made = has_room(*cores.machine, request_for(share.slots), polite)
                                     ? plan_in(host, share, polite)
                                     : Error{})
      return made;
  }
  return plan_in(host, std::move(share), cores.state);
}

// Of the choices of GPUs whose sockets have room, the first that puts the most tasks right beside them.
Result<HostShare> CoreFitter::plan_in(const Host& host, HostShare share,
                                      const planner::HostState& state) const {
  const planner::Machine& machine = *host.cores->machine;
  const planner::Request request = request_for(share.slots);
  const std::size_t count = usage_.gpus_for(share.slots);
  if (count == 0 || host.gpus.empty()) {
    share.tasks = NW_TRY(planner::plan(machine, request, state));
    return share;
  }
  const planner::DeviceChoice blocks = planner::in_blocks(static_cast<std::size_t>(share.slots), count);
  int most_beside = -1;
  for (std::vector<std::size_t>& gpus : gpu_choices(host, count)) {
    planner::Devices devices;
    for (const std::size_t gpu : gpus) devices.push_back({.cpus = host.gpus[gpu].cpus});
    const std::vector<IdSet> wanted = cpus_beside(devices, blocks);
    planner::Plan tasks = NW_TRY(plan_near(machine, request, state, wanted));
    const auto count_beside = [&](resreq::Level level) {
      int beside = 0;
      for (std::size_t rank = 0; rank < tasks.size(); ++rank)
        beside += is_beside(machine, tasks[rank], wanted[rank], level) ? 1 : 0;
      return beside;
    };
    const int beside = count_beside(request.affinity.unit);
    if (beside <= most_beside ||
        (needs_near_cores() && beside < share.slots && count_beside(resreq::Level::socket) < share.slots))
      continue;
    most_beside = beside;
    share.tasks = std::move(tasks);
    share.gpus = std::move(gpus);
    if (beside == share.slots) break;
  }
  if (most_beside < 0)
    return fail(
        "too few cores are free on the sockets of the free GPUs; with -gpu aff=no, any cores would do");
  return share;
}

std::vector<std::vector<std::size_t>> gpu_choices(const Host& host, std::size_t count) {
  std::vector<std::size_t> free;
  for (std::size_t gpu = 0; gpu < host.gpus.size(); ++gpu) {
    if (!host.gpus[gpu].is_taken) free.push_back(gpu);
  }
  std::vector<std::vector<std::size_t>> choices;
  for (std::size_t first = 0; first + count <= free.size(); ++first) {
    const auto run = std::span{free}.subspan(first, count);
    choices.emplace_back(run.begin(), run.end());
  }
  std::ranges::stable_sort(choices, {}, [&](const std::vector<std::size_t>& gpus) {
    IdSet cpus;
    for (const std::size_t gpu : gpus) cpus |= host.gpus[gpu].cpus;
    return cpus.ids().size();
  });
  return choices;
}

}  // namespace nodeward::placement
