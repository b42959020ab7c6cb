#include "agent/cores/bind/locality.hpp"

#include <array>
#include <numeric>

#include "agent/base/text.hpp"
#include "agent/cores/bind/job_nics.hpp"
#include "agent/cores/bind/task_environment.hpp"

namespace nodeward::bind {
namespace {

using planner::Device;
using planner::Devices;
using planner::FastMemory;
using planner::Machine;
using planner::Plan;

std::string list_of(const Devices& devices, const auto& field) {
  std::vector<std::string> texts;
  for (const Device& device : devices) texts.push_back(std::invoke(field, device));
  return contains(texts, "") ? "" : join(texts, ",");
}

std::size_t count_cores(const Machine& machine, const IdSet& cpus) {
  return static_cast<std::size_t>(
      std::ranges::count_if(machine.members(resreq::Level::core), [&](const auto& threads) {
        return std::ranges::any_of(threads, [&](std::size_t cpu) { return cpus.has(machine.cpus[cpu].id); });
      }));
}

}  // namespace

Result<LocalityOptions> LocalityOptions::parse(std::string_view near, std::string_view hbm,
                                               bool shows_own_gpus) {
  static constexpr auto kKinds = std::to_array<std::string_view>({"gpu", "nic"});
  static constexpr auto kModes = std::to_array<std::string_view>({"prefer", "only"});
  LocalityOptions options{.is_strict = near.ends_with(":strict"), .shows_own_gpus = shows_own_gpus};
  if (options.is_strict) near.remove_suffix(std::string_view{":strict"}.size());
  for (const std::string_view kind : split(near, ',')) {
    if (!contains(kKinds, kind))
      return fail("--near: unknown kind of device {}{}", quote(kind), suggest(kind, kKinds));
    (kind == "gpu" ? options.near.gpus : options.near.nics) = true;
  }
  if (!hbm.empty() && !contains(kModes, hbm))
    return fail("--hbm: unknown mode {}{}", quote(hbm), suggest(hbm, kModes));
  if (!hbm.empty()) options.fast_memory = hbm == "only" ? FastMemory::only : FastMemory::prefer;
  if (shows_own_gpus && !options.near.gpus) return fail("--own-gpus needs --near gpu");
  return options;
}

Result<Locality> Locality::find(const LocalityOptions& options, Machine& machine, bool is_this_machine,
                                const Environment& environment, const Warn& warn) {
  Locality locality;
  locality.options_ = options;
  if (!options.wants_devices()) return locality;
  if (is_this_machine) ask_drivers(machine, {.gpus = true, .nics = options.near.nics});
  std::vector<std::string> troubles;
  const Devices all = machine.devices_of(Device::Kind::gpu);
  const JobGpus job =
      find_job_gpus(all, is_this_machine ? access_to(all) : std::vector<Access>{}, environment);
  if (options.near.gpus) {
    locality.job_ = job;
    troubles = locality.job_.doubts;
    if (locality.job_.gpus.empty())
      troubles.push_back(
          all.empty() ? "this machine has no GPU"
                      : formatted("this job has none of the machine's {}", counted(all.size(), "GPU")));
  }
  if (options.near.nics) {
    locality.nics_ = named_nics(machine, options.nic_patterns);
    if (locality.nics_.empty() && !options.nic_patterns.empty())
      troubles.push_back(
          formatted("no network card that is up matches {}", quote(join(options.nic_patterns, " "))));
    if (locality.nics_.empty()) locality.nics_ = usable_nics(machine);
    // The ranks take these in blocks, as they do the GPUs. With --near gpu, each is given the nearest anyway.
    if (!options.near.gpus) locality.nics_ = nics_of(machine, job.gpus, std::move(locality.nics_));
    if (locality.nics_.empty()) troubles.emplace_back("this machine has no network card that is up");
  }
  for (const std::string& trouble : troubles) {
    if (options.is_strict) return fail("--near is strict, and {}", trouble);
    warn("--near: " + trouble);
  }
  return locality;
}

Result<Plan> Locality::plan(const Machine& machine, planner::Request request, planner::HostState state,
                            bool sizes_tasks) const {
  if (!steers() && !options_.fast_memory) return planner::plan(machine, request, state);
  const IdSet allowed_nodes = state.allowed_nodes;
  if (options_.fast_memory == FastMemory::only) {
    // The planner then takes only cores beside such memory, and checks that the memory is enough.
    state.allowed_nodes = fast_nodes(machine, state.allowed_cpus, allowed_nodes);
    if (state.allowed_nodes.empty())
      return with_fast_memory(machine, {{.allocated = state.allowed_cpus}}, FastMemory::only, {});
    if (request.affinity.membind != resreq::MemoryPolicy::interleave)
      request.affinity.membind = resreq::MemoryPolicy::localonly;
  }
  const planner::DeviceChoice choice =
      planner::in_blocks(static_cast<std::size_t>(request.tasks), leading().size());
  const std::vector<IdSet> wanted = steers() ? cpus_beside(leading(), choice)
                                             : std::vector(choice.size(), cpus_beside_fast_memory(machine));
  if (sizes_tasks)
    request.affinity.units_per_group =
        std::min(request.affinity.units_per_group, cores_for_each(machine, state, wanted));
  Plan made = NW_TRY(wanted.front().empty() ? planner::plan(machine, request, state)
                                            : plan_near(machine, request, state, wanted));
  for (std::size_t rank = 0; options_.is_strict && steers() && rank < wanted.size(); ++rank) {
    if (is_beside(machine, made[rank], wanted[rank], request.affinity.unit)) continue;
    const IdSet allowed = wanted[rank] & state.allowed_cpus;
    return fail(
        "--near is strict, and {}. Of the {} there, {} are in the mask and {} of those are free, for {} of "
        "affinity[{}]",
        distance_text(made, choice, rank), counted(count_cores(machine, wanted[rank]), "core"),
        count_cores(machine, allowed),
        count_cores(machine, allowed - machine.widened(state.busy_cpus, resreq::Level::core)),
        counted(static_cast<std::size_t>(std::ranges::count(wanted, wanted[rank])), "task"),
        to_string(request.affinity));
  }
  if (!options_.fast_memory) return made;
  return with_fast_memory(machine, std::move(made), *options_.fast_memory, allowed_nodes);
}

Result<Plan> Locality::adopt(const Machine& machine, Plan placed, const IdSet& allowed_nodes) {
  are_cores_fixed_ = true;
  if (!options_.fast_memory) return placed;
  return with_fast_memory(machine, std::move(placed), *options_.fast_memory, allowed_nodes);
}

planner::DeviceChoice Locality::choice_for(const Machine& machine, const Plan& plan) const {
  return are_cores_fixed_ ? nearest_devices(machine, plan, leading())
                          : planner::in_blocks(plan.size(), leading().size());
}

std::vector<TaskDevices> Locality::devices_for(const Machine& machine, const Plan& plan) const {
  std::vector<TaskDevices> tasks(plan.size());
  planner::DeviceChoice choice = choice_for(machine, plan);
  if (!job_.gpus.empty()) {
    std::vector<Devices> gpus(plan.size());
    for (std::size_t rank = 0; rank < plan.size(); ++rank) {
      for (const std::size_t at : choice[rank]) gpus[rank].push_back(job_.gpus[at]);
      tasks[rank] = {gpus[rank], choice[rank]};
    }
    choice = nearest_devices(machine, plan, nics_, gpus);
  }
  for (std::size_t rank = 0; rank < plan.size(); ++rank) {
    for (const std::size_t at : choice[rank]) tasks[rank].nics.push_back(nics_[at]);
  }
  return tasks;
}

std::string Locality::distance_text(const Plan& plan, const planner::DeviceChoice& choice,
                                    std::size_t rank) const {
  Devices its;
  for (const std::size_t at : choice[rank]) its.push_back(leading()[at]);
  return formatted("rank {} gets CPUs {}, but its {} {} is beside CPUs {}", rank,
                   plan[rank].allocated.ranges(), job_.gpus.empty() ? "network card" : "GPU",
                   list_of(its, device_name), cpus_beside(leading(), choice)[rank].ranges());
}

Result<> Locality::check(const Machine& machine, const Plan& plan, Rank rank, resreq::Level unit,
                         const Warn& warn) const {
  const planner::TaskPlan first = plan.empty() ? planner::TaskPlan{} : plan[rank.value_or(0)];
  if (options_.fast_memory && !plan.empty() && fast_nodes(machine, first.allocated, first.nodes).empty())
    warn(formatted("--hbm: there is no high-bandwidth memory that this job may use beside CPUs {}",
                   first.allocated.ranges()));
  if (!steers()) return Ok{};
  const planner::DeviceChoice choice = choice_for(machine, plan);
  const std::vector<IdSet> wanted = cpus_beside(leading(), choice);
  std::vector<std::size_t> far;
  IdSet used;
  for (std::size_t each = 0; each < plan.size(); ++each) {
    for (const std::size_t at : choice[each]) used.add(static_cast<int>(at));
    // The scheduler's cores may well be more than one device has beside it.
    const bool is_near =
        are_cores_fixed_ ? machine.widened(wanted[each], resreq::Level::numa).overlaps(plan[each].allocated)
                         : is_beside(machine, plan[each], wanted[each], unit);
    if (rank.value_or(each) == each && !is_near) far.push_back(each);
  }
  if (rank.value_or(0) == 0 && used.ids().size() < job_.gpus.size())
    warn(formatted("--near: only {} of the job's {} are nearest to a rank", used.ids().size(),
                   counted(job_.gpus.size(), "GPU")));
  if (far.empty()) return Ok{};
  const std::string text =
      distance_text(plan, choice, far.front()) +
      (far.size() > 1 ? formatted(" ({} in all are not beside theirs)", counted(far.size(), "rank")) : "");
  if (options_.is_strict) return fail("--near is strict, and {}", text);
  warn("--near: " + text);
  return Ok{};
}

void Locality::tell(Environment& environment, const Machine& machine, const Plan& plan, Rank rank) const {
  if (!options_.wants_devices()) return;
  TaskDevices task{job_.gpus, std::vector<std::size_t>(job_.gpus.size()), nics_};
  std::iota(task.gpu_indices.begin(), task.gpu_indices.end(), 0);
  if (rank) task = devices_for(machine, plan).at(*rank);
  std::vector<std::string> selectors;
  std::vector<std::string> indices;
  for (const std::size_t at : task.gpu_indices) {
    selectors.push_back(job_.selectors[at]);
    indices.push_back(std::to_string(options_.shows_own_gpus ? indices.size() : at));
  }
  if (options_.shows_own_gpus && !task.gpus.empty())
    show_only(environment, task.gpus.front().vendor, selectors);
  export_devices(environment,
                 {list_of(task.gpus, &Device::address), join(indices, ","), list_of(task.gpus, &Device::uuid),
                  list_of(task.nics, &Device::address), list_of(task.nics, &Device::name)});
}

std::string device_name(const Device& device) { return device.name.empty() ? device.address : device.name; }

}  // namespace nodeward::bind
