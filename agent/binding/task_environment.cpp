#include "agent/binding/task_environment.hpp"

#include "agent/base/text.hpp"

namespace nodeward::binding {
namespace {

constexpr std::string_view kCpus = "LSB_BIND_CPU_LIST";
constexpr std::string_view kNodes = "LSB_BIND_MEM_LIST";
constexpr std::string_view kPolicy = "LSB_BIND_MEM_POLICY";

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

  constexpr std::string_view kOurs = "NODEWARD_OMP";  // a mark for each value that a wrapper set
  const auto mark = [](std::string_view name, std::string_view value) {
    return formatted("{:x}", std::hash<std::string>{}(formatted("{}={}", name, value)));
  };
  const std::string earlier = environment.get(kOurs);
  std::vector<std::string> marks;
  for (const auto& [name, value] :
       {std::pair{"OMP_NUM_THREADS", std::to_string(threads)}, {"OMP_PLACES", join(places, ",")}}) {
    const auto inherited = environment.find(name);
    if (inherited && !contains(words(earlier), mark(name, *inherited))) continue;
    environment.set(name, value);
    marks.push_back(mark(name, value));
  }
  environment.set(kOurs, join(marks, " "));
}

}  // namespace nodeward::binding
