#include "agent/cores/bind/dry_run.hpp"

#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/claim_cores.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/picture.hpp"

namespace nodeward::bind {
namespace {

using planner::Plan;

struct Scene {
  planner::Machine machine;
  planner::HostState state;
  BindRequest bind_request;
};

Result<Scene> another_machine(const std::string& topology, const BindOptions& choices,
                              const LaunchContext& context) {
  Scene scene{.machine = NW_TRY(load_machine(topology)),
              .bind_request = NW_TRY(make_bind_request(choices, context))};
  scene.state = idle_state(scene.machine);
  scene.state.between_jobs = scene.bind_request.between_jobs;
  return scene;
}

Result<Scene> this_node(const BindOptions& choices, LaunchContext context) {
  const Ledger ledger = NW_TRY(Ledger::open(context.environment));
  const LivenessProbe probe;
  LocalNode node{NW_TRY(ledger.machine()), NW_TRY(cpu_mask_of(0))};
  context.mask = node.mask;
  context.outer_claim = outer_claim_by_variable(context.environment, ledger, probe, node.mask);
  BindRequest bind_request = NW_TRY(make_bind_request(choices, context));
  const std::vector<Claim> claims = NW_TRY(ledger.read(probe, Clock::now() + std::chrono::seconds{2}));
  node.outer_claim =
      context.outer_claim ? context.outer_claim : outer_claim_by_ancestry(claims, probe, node.mask);
  planner::HostState state = host_state(node, claims, bind_request);
  return Scene{std::move(node.machine), std::move(state), std::move(bind_request)};
}

std::string as_json(const Plan& plan) {
  const auto array = [](const IdSet& ids) {
    const std::string list = ids.list();
    return formatted("[{}]", join(split(list, ','), ", "));
  };
  std::vector<std::string> tasks;
  for (const planner::TaskPlan& task : plan) {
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
    const planner::TaskPlan& task = plan[rank];
    picture.label(task.allocated, std::to_string(rank), rank);
    table.add({std::to_string(rank), task.allocated.ranges(), task.cpus.ranges(), memory_text(task)});
  }
  const BindRequest& bind_request = scene.bind_request;
  const std::string title =
      !bind_request.binds()
          ? "No affinity is asked for, so the command would run unbound.\n"
          : formatted("{} {}from {}\n", counted(plan.size(), "task"),
                      bind_request.request
                          ? formatted("of affinity[{}], ", to_string(bind_request.request->affinity))
                          : "",
                      bind_request.source);
  return formatted("{}{}{}", title, picture.draw("0 1 ... ranks", in_colour),
                   plan.empty() ? "" : "\n" + table.text());
}

}  // namespace

Result<std::string> dry_run(const DryRun& options, const BindOptions& choices, const Environment& environment,
                            const Warn& warn) {
  const LaunchContext context{environment, scheduler_host_name(environment), {}, {}, warn};
  Scene scene = NW_TRY(options.topology ? another_machine(*options.topology, choices, context)
                                        : this_node(choices, context));
  scene.state.busy_cpus |= options.busy;
  Plan result = scene.bind_request.placed.value_or(Plan{});
  if (scene.bind_request.request)
    result = NW_TRY(plan(scene.machine, *scene.bind_request.request, scene.state));
  return options.as_json ? as_json(result) : as_text(scene, result, wants_colour(environment));
}

}  // namespace nodeward::bind
