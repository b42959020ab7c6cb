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
  ask_drivers(node.machine, {.gpus = true, .nics = true});
  context.mask = node.mask;
  LedgerView view{ledger, probe};
  NW_TRY(view.refresh());
  context.outer_claim = outer_claim_by_variable(context.environment, view, node.mask);
  BindRequest bind_request = NW_TRY(make_bind_request(choices, context));
  node.outer_claim =
      context.outer_claim ? context.outer_claim : outer_claim_by_ancestry(view, probe, node.mask);
  planner::HostState state = NW_TRY(host_state(node, view, bind_request));
  return Scene{std::move(node.machine), std::move(state), std::move(bind_request)};
}

std::string addresses_json(const planner::Devices& devices) {
  std::vector<std::string> addresses;
  for (const planner::Device& device : devices) addresses.push_back(formatted(R"("{}")", device.address));
  return formatted("[{}]", join(addresses, ", "));
}

// `devices` is empty without --near.
std::string as_json(const Plan& plan, const std::vector<TaskDevices>& devices) {
  const auto array = [](const IdSet& ids) {
    const std::string list = ids.list();
    return formatted("[{}]", join(split(list, ','), ", "));
  };
  std::vector<std::string> tasks;
  for (const planner::TaskPlan& task : plan) {
    const std::string near =
        devices.empty() ? ""
                        : formatted(R"(, "gpus": {}, "nics": {})", addresses_json(devices[tasks.size()].gpus),
                                    addresses_json(devices[tasks.size()].nics));
    tasks.push_back(formatted(
        R"({{"rank": {}, "allocated": {}, "cpus": {}, "nodes": {}, "policy": "{}", "reserved": {}{}}})",
        tasks.size(), array(task.allocated), array(task.cpus), array(task.nodes), to_string(task.policy),
        array(task.reserved), near));
  }
  return formatted("{{\"tasks\": [{}]}}\n", join(tasks, ",\n           "));
}

std::string devices_text(const TaskDevices& task) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < task.gpus.size(); ++at)
    names.push_back(formatted("GPU {} ({})", task.gpu_indices[at], task.gpus[at].address));
  for (const planner::Device& nic : task.nics) names.push_back(device_name(nic));
  return join(names, ", ");
}

std::string as_text(const Scene& scene, const Plan& plan, const std::vector<TaskDevices>& devices,
                    bool in_colour) {
  Picture picture{scene.machine};
  picture.mark(scene.machine.cpu_ids() - scene.state.allowed_cpus, '-', "outside the mask");
  picture.mark(scene.state.busy_cpus, 'x', "taken");
  picture.mark(union_of(plan).reserved, '+', "closed to other jobs");
  TextTable table{"rllll"};
  table.add({"RANK", "ALLOCATED", "MASK", "MEMORY", devices.empty() ? "" : "DEVICES"});
  for (std::size_t rank = 0; rank < plan.size(); ++rank) {
    const planner::TaskPlan& task = plan[rank];
    picture.label(task.allocated, std::to_string(rank), rank);
    table.add({std::to_string(rank), task.allocated.ranges(), task.cpus.ranges(), memory_text(task),
               devices.empty() ? "" : devices_text(devices[rank])});
  }
  const BindRequest& bind_request = scene.bind_request;
  const std::string title =
      !bind_request.binds()
          ? "No affinity is asked for, so the command would run unbound.\n"
          : formatted("{} {}from {}\n", counted(plan.size(), "task"),
                      bind_request.request && !bind_request.sizes_tasks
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
  BindRequest& bind_request = scene.bind_request;
  if (bind_request.binds())
    NW_TRY(find_locality(bind_request, scene.machine, !options.topology, environment, warn));
  Plan result = bind_request.placed.value_or(Plan{});
  if (bind_request.request) result = NW_TRY(bind_request.plan(scene.machine, scene.state));
  NW_TRY(bind_request.locality.check(scene.machine, result, std::nullopt, bind_request.unit(), warn));
  const std::vector<TaskDevices> devices = bind_request.locality_options.wants_devices()
                                               ? bind_request.locality.devices_for(scene.machine, result)
                                               : std::vector<TaskDevices>{};
  return options.as_json ? as_json(result, devices)
                         : as_text(scene, result, devices, wants_colour(environment));
}

}  // namespace nodeward::bind
