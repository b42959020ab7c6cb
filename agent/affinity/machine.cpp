#include "agent/affinity/machine.hpp"

namespace nodeward::affinity {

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

std::size_t Machine::owner(std::size_t cpu, Level level) const {
  if (level == Level::thread) return cpu;
  if (level == Level::core) return cpus[cpu].core;
  return level == Level::socket ? cpus[cpu].socket : cpus[cpu].numa;
}

std::vector<std::vector<std::size_t>> Machine::members(Level level) const {
  std::vector<std::vector<std::size_t>> members;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    const std::size_t place = owner(cpu, level);
    if (members.size() <= place) members.resize(place + 1);
    members[place].push_back(cpu);
  }
  return members;
}

}  // namespace nodeward::affinity
