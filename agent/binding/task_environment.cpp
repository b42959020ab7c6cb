#include "agent/binding/task_environment.hpp"

#include "agent/base/text.hpp"

namespace nodeward::binding {
namespace {

constexpr std::string_view kCpus = "LSB_BIND_CPU_LIST";
constexpr std::string_view kNodes = "LSB_BIND_MEM_LIST";
constexpr std::string_view kPolicy = "LSB_BIND_MEM_POLICY";
constexpr std::string_view kOurs = "NODEWARD_OMP";  // a mark for each value that a wrapper set

std::string mark(std::string_view name, std::string_view value) {
  return formatted("{:x}", std::hash<std::string>{}(formatted("{}={}", name, value)));
}

void withdraw_openmp(Environment& environment) {
  const std::string earlier = environment.get(kOurs);
  for (const char* name : {"OMP_NUM_THREADS", "OMP_PLACES"}) {
    if (contains(words(earlier), mark(name, environment.get(name)))) environment.unset(name);
  }
  environment.unset(kOurs);
}

}  // namespace

void export_binding(Environment& environment, const affinity::TaskPlan& task, bool policy_is_inherited) {
  if (!policy_is_inherited) withdraw_binding(environment);
  environment.set(kCpus, task.cpus.list());
  if (task.policy == resreq::MemoryPolicy::none) return;
  environment.set(kNodes, task.nodes.list());
  environment.set(kPolicy, to_string(task.policy));
}

void withdraw_binding(Environment& environment) {
  for (const std::string_view name : {kCpus, kNodes, kPolicy}) environment.unset(name);
  withdraw_openmp(environment);
}

void export_openmp(Environment& environment, const affinity::Machine& machine, const affinity::TaskPlan& task,
                   resreq::Level place, bool for_several_tasks) {
  std::vector<std::string> places;
  for (const std::vector<std::size_t>& members : machine.members(place)) {
    affinity::IdSet cpus;
    for (const std::size_t cpu : members) {
      if (task.allocated.has(machine.cpus[cpu].id)) cpus.add(machine.cpus[cpu].id);
    }
    if (!cpus.empty()) places.push_back(formatted("{{{}}}", cpus.list()));
  }
  const std::size_t threads = places.size();
  if (threads == 0) return;
  if (for_several_tasks) places = {formatted("{{{}}}", task.allocated.list())};

  withdraw_openmp(environment);
  std::vector<std::string> marks;
  for (const auto& [name, value] :
       {std::pair{"OMP_NUM_THREADS", std::to_string(threads)}, {"OMP_PLACES", join(places, ",")}}) {
    if (environment.find(name)) continue;
    environment.set(name, value);
    marks.push_back(mark(name, value));
  }
  environment.set(kOurs, join(marks, " "));
}

}  // namespace nodeward::binding
