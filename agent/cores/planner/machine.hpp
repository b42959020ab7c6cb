// A machine as plain data. An `id` is the kernel's number for a thing; any other number is a position in one
// of the vectors here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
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
  std::vector<int> fast;     // ids of those in `local` that are high-bandwidth memory
  bool operator==(const NumaDomain&) const = default;
};

struct MemoryNode {
  int id = 0;
  std::uint64_t mb = 0;  // 0: unknown
  bool operator==(const MemoryNode&) const = default;
};

// A GPU or a network card: one PCI function, or one partition of it.
struct Device {
  enum class Kind { gpu, nic, last = nic };
  // Of a network card, the slowest first.
  enum class Fabric { ethernet, fast_ethernet, cluster, last = cluster };

  Kind kind = Kind::gpu;
  std::string address;  // such as 0000:06:00.0
  unsigned vendor = 0;
  unsigned model = 0;
  IdSet cpus;                // those beside it; all, where the firmware does not say
  std::vector<int> bridges;  // a number for each PCI bridge above it, from the top
  std::string name;          // of a network card, such as mlx5_0; empty without a driver
  Fabric fabric = Fabric::ethernet;
  bool is_down = false;
  std::string uuid;
  int index = -1;  // of a GPU, in its vendor's order; -1: unknown
  int minor = -1;  // of /dev/nvidiaN or /dev/dri/renderDN; -1: unknown
  bool operator==(const Device&) const = default;
};

using Devices = std::vector<Device>;

// Into PCI order. The partitions of a card keep theirs.
void sort_by_address(Devices& devices);

struct Machine {
  std::vector<Cpu> cpus;  // neighbours in the topology are neighbours here
  std::vector<int> socket_ids;
  std::vector<NumaDomain> domains;
  std::vector<MemoryNode> nodes;   // those that have memory
  std::optional<Devices> devices;  // in PCI order; empty: whoever described the machine did not look
  bool operator==(const Machine&) const = default;

  [[nodiscard]] IdSet cpu_ids() const;
  [[nodiscard]] IdSet node_ids() const;
  [[nodiscard]] Devices devices_of(Device::Kind kind) const;
  // All CPUs of every core, socket or domain that has one of `ids`.
  [[nodiscard]] IdSet widened(const IdSet& ids, Level level) const;

  // Which thread, core, socket or domain cpus[cpu] belongs to.
  [[nodiscard]] std::size_t owner(std::size_t cpu, Level level) const;
  // For each thread, core, socket or domain, its positions in `cpus`.
  [[nodiscard]] std::vector<std::vector<std::size_t>> members(Level level) const;
};

// For a machine that was read from a file: the planner indexes its tables by these numbers.
Result<> check_numbering(const Machine& machine);

}  // namespace nodeward::planner
