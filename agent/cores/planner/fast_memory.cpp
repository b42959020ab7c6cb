#include "agent/cores/planner/fast_memory.hpp"

namespace nodeward::planner {

IdSet fast_nodes(const Machine& machine, const IdSet& cpus, const IdSet& allowed_nodes) {
  IdSet nodes;
  for (const Cpu& cpu : machine.cpus) {
    if (!cpus.has(cpu.id)) continue;
    for (const int node : machine.domains[cpu.numa].fast) nodes.add(node);
  }
  return nodes & allowed_nodes;
}

IdSet cpus_beside_fast_memory(const Machine& machine) {
  IdSet cpus;
  for (const Cpu& cpu : machine.cpus) {
    if (!machine.domains[cpu.numa].fast.empty()) cpus.add(cpu.id);
  }
  return cpus;
}

Result<Plan> with_fast_memory(const Machine& machine, Plan plan, FastMemory mode,
                              const IdSet& allowed_nodes) {
  using enum resreq::MemoryPolicy;
  for (TaskPlan& task : plan) {
    IdSet nodes = fast_nodes(machine, task.allocated, allowed_nodes);
    if (nodes.empty() && mode == FastMemory::only)
      return fail("there is no high-bandwidth memory that this job may use beside CPUs {}",
                  task.allocated.ranges());
    if (nodes.empty()) continue;
    task.nodes = std::move(nodes);
    if (task.policy != interleave) task.policy = mode == FastMemory::only ? localonly : localprefer;
  }
  return plan;
}

}  // namespace nodeward::planner
