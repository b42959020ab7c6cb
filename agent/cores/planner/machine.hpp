// A machine as plain data. An `id` is the kernel's number for a thing; any other number is a position in one
// of the vectors here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "agent/base/id_set.hpp"
#include "agent/lsf/resreq/affinity.hpp"

namespace nodeward::planner {

using resreq::Level;

// A hardware thread.
struct Cpu {
  int id = 0;
  std::size_t core = 0;
  std::size_t l3 = 0;
  std::size_t socket = 0;
  std::size_t numa = 0;
  bool operator==(const Cpu&) const = default;
};

// What `numa` means in a request: the CPUs that share their nearest memory. DRAM and HBM nodes beside the
// same CPUs are one domain, and a node without CPUs is none.
struct NumaDomain {
  int id = -1;               // -1: its node is offline or hidden
  std::vector<int> local;    // ids of its nodes that have memory, DRAM first
  std::vector<int> nearest;  // ids of all other nodes that have memory, nearest first
  bool operator==(const NumaDomain&) const = default;
};

struct MemoryNode {
  int id = 0;
  std::uint64_t mb = 0;  // 0: unknown
  bool operator==(const MemoryNode&) const = default;
};

struct Machine {
  std::vector<Cpu> cpus;  // neighbours in the topology are neighbours here
  std::vector<int> socket_ids;
  std::vector<NumaDomain> domains;
  std::vector<MemoryNode> nodes;  // those that have memory
  bool operator==(const Machine&) const = default;

  [[nodiscard]] IdSet cpu_ids() const;
  [[nodiscard]] IdSet node_ids() const;

  // Which thread, core, socket or domain cpus[cpu] belongs to.
  [[nodiscard]] std::size_t owner(std::size_t cpu, Level level) const;
  // For each thread, core, socket or domain, its positions in `cpus`.
  [[nodiscard]] std::vector<std::vector<std::size_t>> members(Level level) const;
};

// For a machine that was read from a file: the planner indexes its tables by these numbers.
Result<> check_numbering(const Machine& machine);

}  // namespace nodeward::planner
