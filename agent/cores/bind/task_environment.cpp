#include "agent/cores/bind/task_environment.hpp"

#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

constexpr std::string_view kCpus = "LSB_BIND_CPU_LIST";
constexpr std::string_view kNodes = "LSB_BIND_MEM_LIST";
constexpr std::string_view kPolicy = "LSB_BIND_MEM_POLICY";
constexpr std::string_view kOurs = "NODEWARD_OMP";  // a mark for each value that a wrapper set

std::string mark(std::string_view name, std::string_view value) {
  return formatted("{:x}", stable_hash(formatted("{}={}", name, value)));
}

void withdraw_openmp(Environment& environment) {
  const std::string earlier = environment.get(kOurs);
  for (const char* name : {"OMP_NUM_THREADS", "OMP_PLACES"}) {
    if (contains(words(earlier), mark(name, environment.get(name)))) environment.unset(name);
  }
  environment.unset(kOurs);
}

}  // namespace

void export_binding(Environment& environment, const planner::TaskPlan& task, bool policy_is_inherited) {
  if (!policy_is_inherited) withdraw_binding(environment);
  environment.set(kCpus, task.cpus.list());
  if (task.policy == resreq::MemoryPolicy::none) return;
  environment.set(kNodes, task.nodes.list());
  environment.set(kPolicy, to_string(task.policy));
}

std::optional<planner::TaskPlan> exported_memory_policy(const Environment& environment) {
  const auto policy = resreq::parse_memory_policy(environment.get(kPolicy));
  const auto nodes = IdSet::parse(environment.get(kNodes));
  if (!policy || !nodes || nodes->empty()) return std::nullopt;
  return planner::TaskPlan{.nodes = *nodes, .policy = *policy};
}

void withdraw_memory_policy(Environment& environment) {
  environment.unset(kNodes);
  environment.unset(kPolicy);
}

void export_devices(Environment& environment, const DeviceLists& lists) {
  for (const auto& [name, list] : {std::pair{"NODEWARD_GPUS", &lists.gpus},
                                   {"NODEWARD_GPU_INDICES", &lists.gpu_indices},
                                   {"NODEWARD_GPU_UUIDS", &lists.gpu_uuids},
                                   {"NODEWARD_NICS", &lists.nics},
                                   {"NODEWARD_NIC_NAMES", &lists.nic_names}})
    list->empty() ? environment.unset(name) : environment.set(name, *list);
}

void withdraw_binding(Environment& environment) {
  export_devices(environment, {});
  environment.unset(kCpus);
  withdraw_memory_policy(environment);
  withdraw_openmp(environment);
}

void withdraw_submitters_binding(Environment& environment) {
  // Without a claim, LSB_BIND_CPU_LIST and its like are the scheduler's own.
  if (environment.find(kClaimVariable)) withdraw_binding(environment);
  for (const auto& [name, copy] :
       {std::pair{kAffinityVariable, kJobAffinityVariable}, {kHostFileVariable, kJobHostFileVariable}}) {
    if (environment.find(name) == environment.find(copy)) environment.unset(name);
    environment.unset(copy);
  }
  environment.unset(kClaimVariable);
  environment.unset(kLauncherVariable);
}

void mark_as_bound(Environment& environment, pid_t shell) {
  environment.set("NODEWARD_BOUND", formatted("{} {}", shell, environment.get("LSB_JOBID")));
}

void export_openmp(Environment& environment, const planner::Machine& machine, const planner::TaskPlan& task,
                   resreq::Level unit, OpenMpUse use) {
  std::map<std::size_t, IdSet> units;
  for (std::size_t cpu = 0; cpu < machine.cpus.size(); ++cpu) {
    if (task.allocated.has(machine.cpus[cpu].id)) units[machine.owner(cpu, unit)].add(machine.cpus[cpu].id);
  }
  if (units.empty()) return;
  const std::string threads = use.is_several_tasks ? "" : std::to_string(units.size());
  // Each process pins its first thread to the first place, so several tasks would crowd onto one core.
  if (use.is_several_tasks) units = {{0, task.allocated}};
  if (!use.pins_threads) units.clear();
  std::vector<std::string> places;
  for (const auto& [owner, cpus] : units) places.push_back(formatted("{{{}}}", cpus.list()));

  withdraw_openmp(environment);
  std::vector<std::string> marks;
  for (const auto& [name, value] :
       {std::pair{"OMP_NUM_THREADS", threads}, {"OMP_PLACES", join(places, ",")}}) {
    if (value.empty() || environment.find(name)) continue;
    environment.set(name, value);
    marks.push_back(mark(name, value));
  }
  environment.set(kOurs, join(marks, " "));
}

}  // namespace nodeward::bind
