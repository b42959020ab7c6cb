#include "agent/cores/planner/near.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

namespace nodeward::planner {
namespace {

// The CPUs themselves; their domains; then one more domain at a time, those of the same socket first.
std::vector<IdSet> rings_round(const Machine& machine, const IdSet& cpus) {
  std::vector<IdSet> rings{cpus, machine.widened(cpus, Level::numa)};
  const IdSet socket = machine.widened(cpus, Level::socket);
  const auto home = std::ranges::find_if(machine.cpus, [&](const Cpu& cpu) { return cpus.has(cpu.id); });
  const std::vector<int>& nearest = machine.domains[home != machine.cpus.end() ? home->numa : 0].nearest;
  std::map<std::tuple<bool, std::ptrdiff_t, std::size_t>, IdSet> others;
  for (const Cpu& cpu : machine.cpus) {
    if (rings.back().has(cpu.id)) continue;
    const auto place = std::ranges::find(nearest, machine.domains[cpu.numa].id) - nearest.begin();
    others[{!socket.has(cpu.id), place, cpu.numa}].add(cpu.id);
  }
  for (const auto& [order, domain] : others) rings.push_back(rings.back() | domain);
  return rings;
}

struct RankGroup {
  std::vector<IdSet> rings;
  std::vector<std::size_t> ranks;  // those that have no plan yet
};

// Those with the least choice come first.
std::vector<RankGroup> group_ranks(const Machine& machine, std::span<const IdSet> wanted) {
  std::vector<RankGroup> groups;
  for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
    auto group =
        std::ranges::find_if(groups, [&](const RankGroup& each) { return each.rings[0] == wanted[rank]; });
    if (group == groups.end()) group = groups.insert(group, {rings_round(machine, wanted[rank])});
    group->ranks.push_back(rank);
  }
  std::ranges::stable_sort(groups, {}, [](const RankGroup& each) { return each.rings[0].ids().size(); });
  return groups;
}

// Plans within one zone. The planner sees one group at a time, so the rules between groups are kept here.
class RingPlanner {
 public:
  RingPlanner(const Machine& machine, const Request& request, HostState state, IdSet zone)
      : machine_(machine),
        request_(request),
        state_(std::move(state)),
        open_cpus_(std::move(zone)),
        plan_(static_cast<std::size_t>(request.tasks)) {}

  // Every group has its turn in one ring before any goes to the next. So a task that must go further never
  // takes the cores beside another's device. Returns the sum of the tasks' rings, if all fit.
  std::optional<std::size_t> run(std::vector<RankGroup> groups) {
    std::size_t distance = 0;
    for (std::size_t ring = 0; !groups.empty(); ++ring) {
      for (RankGroup& group : groups) {
        if (ring == group.rings.size()) return std::nullopt;
        distance += ring * serve(group.ranks, group.rings[ring]);
      }
      std::erase_if(groups, [](const RankGroup& group) { return group.ranks.empty(); });
    }
    return distance;
  }

  Plan take_plan() { return std::move(plan_); }

 private:
  // Plans as many of the ranks as fit, removes them from the list, and says how many.
  std::size_t serve(std::vector<std::size_t>& ranks, const IdSet& cpus) {
    const resreq::Affinity& affinity = request_.affinity;
    state_.chosen_cpus = machine_.widened(cpus, affinity.unit) & open_cpus_;
    Request part = request_;
    part.tasks = static_cast<int>(ranks.size());
    Result<Plan> tasks = Plan{};
    for (int fewest = 1, most = part.tasks; fewest <= most; part.tasks = (fewest + most + 1) / 2) {
      Result<Plan> trial = has_room(machine_, part, state_) ? plan(machine_, part, state_) : Error{};
      if (trial) {
        tasks = std::move(trial);
        fewest = part.tasks + 1;
      } else {
        most = part.tasks - 1;
      }
    }
    IdSet used = union_of(*tasks).allocated;
    if (affinity.exclusive && affinity.exclusive->in_job)
      used = machine_.widened(used, affinity.exclusive->level);
    open_cpus_ = open_cpus_ - machine_.widened(used, affinity.unit);
    for (std::size_t at = 0; at < tasks->size(); ++at) {
      charge_memory((*tasks)[at], request_.memory_mb_per_task, state_);
      plan_[ranks[at]] = std::move((*tasks)[at]);
    }
    ranks.erase(ranks.begin(), ranks.begin() + std::ssize(*tasks));
    return tasks->size();
  }

  const Machine& machine_;
  const Request& request_;
  HostState state_;
  IdSet open_cpus_;
  Plan plan_;
};

std::vector<IdSet> zones_of(const Machine& machine, std::optional<Level> level) {
  if (!level) return {machine.cpu_ids()};
  std::vector<IdSet> zones;
  for (const std::vector<std::size_t>& members : machine.members(*level)) {
    IdSet& zone = zones.emplace_back();
    for (const std::size_t cpu : members) zone.add(machine.cpus[cpu].id);
  }
  return zones;
}

}  // namespace

std::ptrdiff_t shared_bridges(const Device& device, const Devices& partners) {
  std::ptrdiff_t most = 0;
  for (const Device& partner : partners)
    most =
        std::max(most, std::ranges::mismatch(device.bridges, partner.bridges).in1 - device.bridges.begin());
  return most;
}

DeviceChoice in_blocks(std::size_t ranks, std::size_t devices) {
  DeviceChoice choice(ranks);
  for (std::size_t at = 0; ranks > 0 && devices > 0 && at < std::max(ranks, devices); ++at) {
    if (ranks >= devices) {
      choice[at].push_back(at * devices / ranks);
    } else {
      choice[at * ranks / devices].push_back(at);
    }
  }
  return choice;
}

std::vector<IdSet> cpus_beside(const Devices& devices, const DeviceChoice& choice) {
  std::vector<IdSet> wanted(choice.size());
  for (std::size_t rank = 0; rank < choice.size(); ++rank) {
    for (const std::size_t device : choice[rank]) wanted[rank] |= devices[device].cpus;
  }
  return wanted;
}

DeviceChoice nearest_devices(const Machine& machine, const Plan& plan, const Devices& devices,
                             std::span<const Devices> partners) {
  std::vector<std::array<IdSet, 3>> rings;
  for (const Device& device : devices)
    rings.push_back({device.cpus, machine.widened(device.cpus, Level::numa),
                     machine.widened(device.cpus, Level::socket)});
  std::map<std::vector<std::size_t>, std::vector<std::size_t>> ranks_by_nearest;
  for (std::size_t rank = 0; rank < plan.size() && !devices.empty(); ++rank) {
    const IdSet& cpus = plan[rank].allocated;
    std::map<std::pair<std::ptrdiff_t, std::ptrdiff_t>, std::vector<std::size_t>> by_distance;
    for (std::size_t at = 0; at < devices.size(); ++at) {
      const std::ptrdiff_t bridges = partners.empty() ? 0 : shared_bridges(devices[at], partners[rank]);
      const auto* const ring =
          std::ranges::find_if(rings[at], [&](const IdSet& each) { return each.overlaps(cpus); });
      by_distance[{ring - rings[at].data(), -bridges}].push_back(at);
    }
    ranks_by_nearest[by_distance.begin()->second].push_back(rank);
  }
  DeviceChoice choice(plan.size());
  for (const auto& [nearest, ranks] : ranks_by_nearest) {
    const DeviceChoice shares = in_blocks(ranks.size(), nearest.size());
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      for (const std::size_t share : shares[at]) choice[ranks[at]].push_back(nearest[share]);
    }
  }
  return choice;
}

Result<Plan> plan_near(const Machine& machine, const Request& request, const HostState& state,
                       std::span<const IdSet> wanted) {
  const std::vector<RankGroup> groups = group_ranks(machine, wanted);
  Plan best;
  std::size_t least_distance = SIZE_MAX;
  for (IdSet& zone : zones_of(machine, request.affinity.pack_into_one)) {
    RingPlanner planner{machine, request, state, std::move(zone)};
    const std::size_t distance = planner.run(groups).value_or(SIZE_MAX);
    if (distance < least_distance) best = planner.take_plan();
    least_distance = std::min(least_distance, distance);
  }
  // One group after another may leave gaps that a plan for all tasks together would not.
  return best.empty() ? plan(machine, request, state) : best;
}

bool is_beside(const Machine& machine, const TaskPlan& task, const IdSet& wanted, Level level) {
  return machine.widened(wanted, level).includes(task.allocated);
}

int cores_for_each(const Machine& machine, const HostState& state, std::span<const IdSet> wanted) {
  const IdSet free = state.allowed_cpus - machine.widened(state.busy_cpus, Level::core);
  const auto share_of = [&](const IdSet& cpus) {
    IdSet cores;
    for (const Cpu& cpu : machine.cpus) {
      if (free.has(cpu.id) && cpus.has(cpu.id)) cores.add(static_cast<int>(cpu.core));
    }
    const auto tasks = std::ranges::count_if(wanted, [&](const IdSet& each) { return cpus.includes(each); });
    return static_cast<int>(std::ssize(cores.ids()) / std::max<std::ptrdiff_t>(tasks, 1));
  };
  int cores = share_of(std::accumulate(wanted.begin(), wanted.end(), free, std::bit_or{}));
  for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
    if (rank > 0 && wanted[rank] == wanted[rank - 1]) continue;
    // Tasks that find nothing beside their devices go elsewhere, and need not make the others smaller.
    if (const int share = share_of(wanted[rank]); share > 0) cores = std::min(cores, share);
  }
  return std::max(cores, 1);
}

}  // namespace nodeward::planner
