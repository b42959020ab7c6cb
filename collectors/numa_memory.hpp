// /sys/devices/system/node/nodeN/meminfo: the memory of each NUMA node.
#pragma once

#include <optional>
#include <string>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

struct NodeMemory {
  double free_mb = 0;
  double reclaimable_mb = 0;  // page cache and slab that the kernel gives up on demand
};

std::optional<NodeMemory> read_node_memory(const std::string& root, int node);

class NumaMemory : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading max_free_mb() const { return reading_; }

 private:
  Reading reading_;
};

}  // namespace nodeward::collectors
