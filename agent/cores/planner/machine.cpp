#include "agent/cores/planner/machine.hpp"

#include <algorithm>

namespace nodeward::planner {

void sort_by_address(Devices& devices) {
  std::ranges::stable_sort(devices, {}, [](const Device& each) {
    return std::pair{each.address.size(), each.address};
  });
}

IdSet Machine::cpu_ids() const {
  IdSet ids;
  for (const Cpu& cpu : cpus) ids.add(cpu.id);
  return ids;
}

IdSet Machine::node_ids() const {
  IdSet ids;
  for (const MemoryNode& node : nodes) ids.add(node.id);
  return ids;
}

Devices Machine::devices_of(Device::Kind kind) const {
  Devices found = devices.value_or(Devices{});
  std::erase_if(found, [&](const Device& device) { return device.kind != kind; });
  return found;
}

IdSet Machine::widened(const IdSet& ids, Level level) const {
  std::vector<bool> is_touched(cpus.size());
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (ids.has(cpus[cpu].id)) is_touched[owner(cpu, level)] = true;
  }
  IdSet wide;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (is_touched[owner(cpu, level)]) wide.add(cpus[cpu].id);
  }
  return wide;
}

std::size_t Machine::owner(std::size_t cpu, Level level) const {
  if (level == Level::thread) return cpu;
  if (level == Level::core) return cpus[cpu].core;
  return level == Level::socket ? cpus[cpu].socket : cpus[cpu].numa;
}

std::vector<std::vector<std::size_t>> Machine::members(Level level) const {
  std::vector<std::vector<std::size_t>> members;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    const std::size_t position = owner(cpu, level);
    if (members.size() <= position) members.resize(position + 1);
    members[position].push_back(cpu);
  }
  return members;
}

Result<> check_numbering(const Machine& machine) {
  const auto is_id = [](int id) { return id >= 0 && id < kMaxIds; };
  const std::size_t count = machine.cpus.size();
  if (count == 0 || !std::ranges::all_of(machine.cpus, is_id, &Cpu::id) ||
      machine.cpu_ids().ids().size() != count)
    return fail("cpus: expected at least one, and each id once");
  for (const Cpu& cpu : machine.cpus) {
    if (cpu.core >= count || cpu.l3 >= count || cpu.socket >= machine.socket_ids.size() ||
        cpu.numa >= machine.domains.size())
      return fail("cpus: CPU {} is in a core, cache, socket or domain that the machine lacks", cpu.id);
  }
  if (machine.socket_ids.size() > count || machine.domains.size() > count)
    return fail("more sockets or domains than CPUs");
  const auto names_nodes = [&](const NumaDomain& domain) {
    return std::ranges::all_of(domain.local, is_id) && std::ranges::all_of(domain.nearest, is_id) &&
           std::ranges::all_of(domain.fast, is_id);
  };
  if (!std::ranges::all_of(machine.domains, names_nodes) ||
      !std::ranges::all_of(machine.nodes, is_id, &MemoryNode::id))
    return fail("a node is not numbered from 0 to {}", kMaxIds - 1);
  return Ok{};
}

}  // namespace nodeward::planner
