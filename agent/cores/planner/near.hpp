// Tasks beside their GPUs or network cards. Pure.
//
// The devices are chosen first. The planner then serves the tasks that want the same CPUs together, from ever
// wider rings round their devices.
#pragma once

#include <span>

#include "agent/cores/planner/planner.hpp"

namespace nodeward::planner {

// For each rank, positions in a list of devices.
using DeviceChoice = std::vector<std::vector<std::size_t>>;

// More ranks than devices share them in blocks; fewer take several each.
DeviceChoice in_blocks(std::size_t ranks, std::size_t devices);

// For each rank, the CPUs beside its devices.
std::vector<IdSet> cpus_beside(const Devices& devices, const DeviceChoice& choice);

// The most PCI bridges that are above both the device and one of `partners`.
std::ptrdiff_t shared_bridges(const Device& device, const Devices& partners);

// For tasks whose cores are fixed. Ranks that have the same nearest devices take them in blocks. Of devices
// that are equally near, a rank prefers those on the PCI switch of its `partners`, if that list is given.
DeviceChoice nearest_devices(const Machine& machine, const Plan& plan, const Devices& devices,
                             std::span<const Devices> partners = {});

// `wanted` has the CPUs for each rank. A task that finds no room there takes the next nearest, so this fails
// only where plan() would.
Result<Plan> plan_near(const Machine& machine, const Request& request, const HostState& state,
                       std::span<const IdSet> wanted);

// Whether every `level` that the task uses has one of those CPUs.
bool is_beside(const Machine& machine, const TaskPlan& task, const IdSet& wanted, Level level);

// The most cores that every task can have, if the tasks divide what is free beside their devices. At least 1.
int cores_for_each(const Machine& machine, const HostState& state, std::span<const IdSet> wanted);

}  // namespace nodeward::planner
