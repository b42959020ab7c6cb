#include "collectors/numa_memory.hpp"

#include <cstdint>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/meminfo.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::string_view kNodes = "/sys/devices/system/node";

}  // namespace

std::optional<NodeMemory> read_node_memory(const std::string& root, int node) {
  const std::string meminfo = read_attribute(formatted("{}{}/node{}/meminfo", root, kNodes, node));
  const auto free_mb = meminfo_mb(meminfo, "MemFree");
  if (!free_mb) return std::nullopt;
  NodeMemory memory{.free_mb = *free_mb};
  for (const std::string_view key : {"Active(file)", "Inactive(file)", "SReclaimable"}) {
    memory.reclaimable_mb += meminfo_mb(meminfo, key).value_or(0);
  }
  return memory;
}

void NumaMemory::collect(const Sample& sample) {
  reading_ = Reading::absent();
  // Node numbers can have gaps.
  for (const std::string& name : list_directory(sample.root + std::string{kNodes})) {
    const auto node = is_numbered(name, "node") ? parse_integer<int>(name.substr(4)) : std::nullopt;
    if (!node) continue;
    // No job is bound to a node without CPUs: a GPU's memory, CXL or persistent memory.
    const std::string cpus = formatted("{}{}/{}/cpulist", sample.root, kNodes, name);
    if (read_attribute(cpus).empty() && exists(cpus)) continue;
    reading_.present = true;
    if (const auto memory = read_node_memory(sample.root, *node)) {
      reading_.value = std::max(reading_.value.value_or(0), memory->free_mb);
    }
  }
}

}  // namespace nodeward::collectors
