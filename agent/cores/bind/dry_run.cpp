#include "agent/cores/bind/dry_run.hpp"

#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/booking.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/picture.hpp"

namespace nodeward::binding {
namespace {

using affinity::Plan;

struct Scene {
  affinity::Machine machine;
  affinity::HostState state;
  Intent intent;
};

Result<Scene> another_machine(const std::string& topology, const Choices& choices,
                              const Surroundings& around) {
  Scene scene{.machine = NW_TRY(load_machine(topology)), .intent = NW_TRY(make_intent(choices, around))};
  scene.state = idle_state(scene.machine);
  scene.state.between_jobs = scene.intent.between_jobs;
  return scene;
}

Result<Scene> this_node(const Choices& choices, Surroundings around) {
  const Ledger ledger = NW_TRY(Ledger::open(around.environment));
  const Witness witness;
  Node node{NW_TRY(ledger.machine()), NW_TRY(cpu_mask_of(0))};
  around.mask = node.mask;
  around.enclosure = enclosure_by_variable(around.environment, ledger, witness, node.mask);
  Intent intent = NW_TRY(make_intent(choices, around));
  const std::vector<Claim> claims =
      NW_TRY(ledger.read(witness, Clock::now() + std::chrono::seconds{2}, false));
  node.enclosure = around.enclosure ? around.enclosure : enclosure_by_ancestry(claims, witness, node.mask);
  affinity::HostState state = host_state(node, claims, intent);
  return Scene{std::move(node.machine), std::move(state), std::move(intent)};
}

std::string as_json(const Plan& plan) {
  const auto array = [](const affinity::IdSet& ids) {
    const std::string list = ids.list();
    return formatted("[{}]", join(split(list, ','), ", "));
  };
  std::vector<std::string> tasks;
  for (const affinity::TaskPlan& task : plan) {
    tasks.push_back(formatted(
        R"({{"rank": {}, "allocated": {}, "cpus": {}, "nodes": {}, "policy": "{}", "reserved": {}}})",
        tasks.size(), array(task.allocated), array(task.cpus), array(task.nodes), to_string(task.policy),
        array(task.reserved)));
  }
  return formatted("{{\"tasks\": [{}]}}\n", join(tasks, ",\n           "));
}

std::string as_text(const Scene& scene, const Plan& plan, bool in_colour) {
  Picture picture{scene.machine};
  picture.mark(scene.machine.cpu_ids() - scene.state.allowed_cpus, '-', "outside the mask");
  picture.mark(scene.state.busy_cpus, 'x', "taken");
  picture.mark(union_of(plan).reserved, '+', "closed to other jobs");
  TextTable table{"rlll"};
  table.add({"RANK", "ALLOCATED", "MASK", "MEMORY"});
  for (std::size_t rank = 0; rank < plan.size(); ++rank) {
    const affinity::TaskPlan& task = plan[rank];
    picture.label(task.allocated, std::to_string(rank), rank);
    table.add({std::to_string(rank), task.allocated.ranges(), task.cpus.ranges(), memory_text(task)});
  }
  const Intent& intent = scene.intent;
  const std::string title =
      !intent.binds()
          ? "No affinity is asked for, so the command would run unbound.\n"
          : formatted(
                "{} {}from {}\n", counted(plan.size(), "task"),
                intent.request ? formatted("of affinity[{}], ", to_string(intent.request->affinity)) : "",
                intent.source);
  return formatted("{}{}{}", title, picture.draw("0 1 ... ranks", in_colour),
                   plan.empty() ? "" : "\n" + table.text());
}

}  // namespace

Result<std::string> dry_run(const DryRun& options, const Choices& choices, const Environment& environment,
                            const Warn& warn) {
  const Surroundings around{environment, scheduler_host_name(environment), {}, {}, warn};
  Scene scene = NW_TRY(options.topology ? another_machine(*options.topology, choices, around)
                                        : this_node(choices, around));
  scene.state.busy_cpus |= options.busy;
  Plan result = scene.intent.placed.value_or(Plan{});
  if (scene.intent.request) result = NW_TRY(plan(scene.machine, *scene.intent.request, scene.state));
  return options.as_json ? as_json(result) : as_text(scene, result, wants_colour(environment));
}

}  // namespace nodeward::binding
