#include "agent/cores/bind/bind_request.hpp"

#include "agent/base/files.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::bind {
namespace {

using planner::Plan;

Result<> find_rank(const BindOptions& choices, const LaunchContext& context, BindRequest& bind_request) {
  bind_request.launcher = NW_TRY(detect_launcher(context.environment, ancestors_of_this_process));
  if (bind_request.launcher)
    bind_request.launcher_seen =
        formatted("{} rank {}", bind_request.launcher->id, bind_request.launcher->rank);
  const bool is_served =
      context.outer_claim && context.environment.find(kLauncherVariable) == bind_request.launcher_seen;
  // In a shell from `srun --pty`, -n 4 means four tasks together and not the first of four.
  const bool is_just_a_shell =
      bind_request.launcher && bind_request.launcher->tasks == 1 && choices.tasks > 1;
  if (is_served || is_just_a_shell || choices.spawns || choices.job_shell) bind_request.launcher.reset();
  bind_request.rank = choices.rank;
  if (bind_request.launcher && !choices.rank) bind_request.rank = bind_request.launcher->rank;
  return Ok{};
}

// The variable travels with the submitter's environment, so it may be another job's.
Result<std::optional<Plan>> read_placement(const BindOptions& choices, const LaunchContext& context,
                                           const BindRequest& bind_request) {
  const std::string path = context.environment.get(kHostFileVariable);
  if (path.empty() || !context.mask) return std::optional<Plan>{};
  const auto stale = [&](std::string_view why) {
    // No warning inside a narrower binding that we made ourselves, where this is expected.
    if (!context.outer_claim) context.warn(formatted("ignoring {}: {}", kHostFileVariable, why));
    return std::optional<Plan>{};
  };
  const auto text = read_file(path, 256 * kMiB);
  if (!text) return stale(text.error().message);
  if (trim(*text).empty()) return std::optional<Plan>{};  // a job without affinity
  Plan plan = NW_TRY(parse_affinity_file(*text, context.host).within(printable(path)));
  if (plan.empty())
    return stale(formatted("{} has no line for {}", printable(path), printable(context.host)));
  // Inside the bound job, -R divides the claim, unless these are the very ranks that the scheduler placed.
  const bool are_its_ranks = bind_request.launcher && bind_request.launcher->tasks == std::ssize(plan);
  if (context.outer_claim && !choices.requirements.empty() && !are_its_ranks) return std::optional<Plan>{};

  const IdSet all = union_of(plan).cpus;
  const bool has_line = bind_request.rank < plan.size();
  const IdSet& wanted = bind_request.rank && has_line ? plan[*bind_request.rank].cpus : all;
  const bool fits_mask = context.mask->includes(wanted);
  if (fits_mask && has_line) return std::optional{std::move(plan)};
  if (fits_mask) {
    return fail("this is rank {} on this host, but {} places only {} here", bind_request.rank.value_or(0),
                printable(path), counted(plan.size(), "task"));
  }
  const std::string evidence = formatted("the scheduler gave CPUs {}, but the inherited mask is {}",
                                         wanted.ranges(), context.mask->ranges());
  if (bind_request.launcher && bind_request.launcher->tasks > 1 && all.includes(*context.mask))
    return bound_apart(bind_request, evidence);
  return stale(evidence);
}

bool has_affinity_section(const std::string& text) {
  std::string squeezed = lower(text);
  std::erase_if(squeezed, is_blank);
  return squeezed.find("affinity[") != std::string::npos;
}

Result<resreq::BindingRequirement> read_requirement(const BindOptions& choices, const LaunchContext& context,
                                                    BindRequest& bind_request) {
  const bool is_memory_bound = bind_request.locality_options.fast_memory == planner::FastMemory::only;
  if (!choices.requirements.empty()) {
    bind_request.source = "-R";
    return resreq::parse_binding_requirement(choices.requirements, context.warn, is_memory_bound);
  }
  const std::string ours = context.environment.get(kAffinityVariable);
  bind_request.source = trim(ours).empty() ? "LSB_EFFECTIVE_RSRCREQ" : kAffinityVariable;
  const std::string text = context.environment.get(bind_request.source);
  // A job that asks LSF for no affinity must run, however exotic the rest of its string.
  if (trim(ours).empty() && !has_affinity_section(text)) return resreq::BindingRequirement{};
  return resreq::parse_binding_requirement({&text, 1}, context.warn, is_memory_bound)
      .within(bind_request.source);
}

// Applies the site's lsb.params and lsf.conf.
void complete_request(const BindOptions& choices, const LaunchContext& context,
                      const resreq::BindingRequirement& wanted, BindRequest& bind_request) {
  const syntax::SiteFiles files{context.environment};
  const auto path = files.batch_file("lsb.params");
  const auto parameters =
      path ? syntax::read_document(*path).value_or({}).lines_of("Parameters") : std::vector<syntax::Line>{};
  const auto parameter = [&](std::string_view name) {
    const std::string overriding = context.environment.get(name);
    return overriding.empty() ? syntax::find_value(parameters, name).value_or("") : overriding;
  };

  if (const std::string name = parameter("JOB_DISTRIBUTE_ON_HOST"); !choices.between_jobs && !name.empty()) {
    const auto distribution = resreq::parse_distribution(name);
    if (distribution) bind_request.between_jobs = *distribution;
    if (!distribution) context.warn("ignoring JOB_DISTRIBUTE_ON_HOST: " + distribution.error().message);
  }
  bind_request.between_jobs = choices.between_jobs.value_or(bind_request.between_jobs);

  planner::Request& request = bind_request.request.emplace(
      planner::Request{wanted.affinity.value_or(resreq::Affinity{}), bind_request.tasks});
  if (!wanted.memory) return;
  using Per = resreq::Reservation::Per;
  std::string per_task = parameter("RESOURCE_RESERVE_PER_TASK");
  if (per_task.empty()) per_task = parameter("RESOURCE_RESERVE_PER_SLOT");  // its older name
  const Per usual = syntax::parse_yes_or_no(per_task).value_or(false) ? Per::task : Per::host;
  const std::string unit_name = files.parameter("LSF_UNIT_FOR_LIMITS");
  const auto unit = resreq::parse_size_unit(unit_name);
  if (!unit && !unit_name.empty()) {
    context.warn(syntax::with_lookalike(
        formatted("ignoring LSF_UNIT_FOR_LIMITS: {} is no unit", quote(unit_name)), unit_name));
  }
  const double mb = wanted.memory->amount.in_mb(unit.value_or('M'));
  request.memory_mb_per_task = wanted.memory->per.value_or(usual) == Per::task ? mb : mb / bind_request.tasks;
}

int count_tasks(const BindOptions& choices, const LaunchContext& context, const BindRequest& bind_request) {
  if (choices.tasks) return *choices.tasks;
  if (bind_request.placed) return static_cast<int>(bind_request.placed->size());
  if (bind_request.launcher) return bind_request.launcher->tasks;
  if (context.outer_claim && context.outer_claim->is_one_task) return 1;
  return slots_on_host(context.environment, context.host).value_or(1);
}

std::vector<std::string> read_nic_patterns(const LaunchContext& context) {
  std::vector<std::string> patterns = settings::list_items(context.environment.get("NODEWARD_USE_NICS"));
  if (!patterns.empty()) return patterns;
  const std::vector<std::string> paths = syntax::SiteFiles{context.environment}.nodeward_confs();
  return settings::parse_nodeward_conf(syntax::read_documents(paths), {settings::Scope::binding}).nics;
}

Result<LocalityOptions> read_locality(const BindOptions& choices, const LaunchContext& context) {
  const Environment& environment = context.environment;
  const std::string near = choices.near.value_or(environment.get("NODEWARD_NEAR"));
  const bool wants_own = near.find("gpu") != std::string::npos &&
                         syntax::parse_yes_or_no(environment.get("NODEWARD_OWN_GPUS")).value_or(false);
  LocalityOptions options =
      NW_TRY(LocalityOptions::parse(trim(near), trim(choices.hbm.value_or(environment.get("NODEWARD_HBM"))),
                                    choices.shows_own_gpus || wants_own));
  if (options.near.nics) options.nic_patterns = read_nic_patterns(context);
  return options;
}

// With --near or --hbm and no affinity[]. Its count of cores is only the most that a task may get: a
// scheduler that sets no mask has still given the job only its slots.
resreq::Affinity default_affinity(const LaunchContext& context, BindRequest& bind_request) {
  bind_request.sizes_tasks = true;
  bind_request.source = bind_request.locality_options.wants_devices() ? "--near" : "--hbm";
  const auto slots = context.outer_claim ? std::nullopt : slots_on_host(context.environment, context.host);
  return {.units_per_group = slots ? std::max(1, *slots / bind_request.tasks) : kMaxIds,
          .membind = resreq::MemoryPolicy::localprefer};
}

Result<> read_request(const BindOptions& choices, const LaunchContext& context, BindRequest& bind_request) {
  resreq::BindingRequirement wanted = NW_TRY(read_requirement(choices, context, bind_request));
  const LocalityOptions& locality = bind_request.locality_options;
  // The starter binds only a job that has asked for affinity[].
  if (!wanted.affinity && (locality.wants_devices() || locality.fast_memory) && !choices.job_shell) {
    if (bind_request.launcher && context.mask)
      bind_request.placed = masks_from_launcher(*bind_request.launcher, context.environment, *context.mask);
    if (bind_request.placed) bind_request.source = bind_request.launcher->name;
    if (!bind_request.placed) wanted.affinity = default_affinity(context, bind_request);
  }
  if (wanted.affinity) complete_request(choices, context, wanted, bind_request);
  const auto tasks =
      bind_request.placed ? bind_request.placed->size() : static_cast<std::size_t>(bind_request.tasks);
  if (bind_request.binds() && bind_request.rank >= tasks) {
    return fail("rank {} is not among {}; ranks count from 0, and -n gives their number",
                bind_request.rank.value_or(0), counted(tasks, "task"));
  }
  return Ok{};
}

// The key need not be unique. If two launches have the same key, their ranks fill two equal plans between
// them.
std::string launch_key(const BindRequest& bind_request, const Environment& environment) {
  const std::string traits = formatted(
      "{}|{}|{}|{}|{}|{}", bind_request.launcher ? bind_request.launcher->id : "",
      environment.get("LSB_JOBID"), environment.get("LSB_JOBINDEX"), environment.get("SLURM_JOB_ID"),
      bind_request.tasks,
      bind_request.request ? to_string(bind_request.request->affinity) : environment.get(kHostFileVariable));
  return formatted("{:016x}", stable_hash(traits));
}

}  // namespace

Result<BindRequest> make_bind_request(const BindOptions& choices, const LaunchContext& context) {
  BindRequest bind_request{.holder = choices.job_shell};
  // Odd launcher variables matter only if there is something to bind.
  const Result<> ranked = find_rank(choices, context, bind_request);
  bind_request.locality_options = NW_TRY(read_locality(choices, context));
  bind_request.placed = NW_TRY(read_placement(choices, context, bind_request));
  bind_request.tasks = count_tasks(choices, context, bind_request);
  if (bind_request.placed) {
    bind_request.source = kHostFileVariable;
    if (choices.spawns && static_cast<std::size_t>(bind_request.tasks) > bind_request.placed->size()) {
      return fail("-n asks for {} tasks, but the scheduler placed {} on this host", bind_request.tasks,
                  bind_request.placed->size());
    }
  } else {
    NW_TRY(read_request(choices, context, bind_request));
  }
  if (bind_request.binds() && !ranked && !choices.job_shell) return ranked.error();
  if (bind_request.rank) bind_request.launch = launch_key(bind_request, context.environment);
  return bind_request;
}

Result<> find_locality(BindRequest& bind_request, planner::Machine& machine, bool is_this_machine,
                       const Environment& environment, const Warn& warn) {
  const LocalityOptions& options = bind_request.locality_options;
  Locality& locality = bind_request.locality =
      NW_TRY(Locality::find(options, machine, is_this_machine, environment, warn));
  if (bind_request.placed) {
    const IdSet nodes = is_this_machine && options.fast_memory ? allowed_nodes().value_or(machine.node_ids())
                                                               : machine.node_ids();
    bind_request.placed = NW_TRY(locality.adopt(machine, *bind_request.placed, nodes));
  }
  const bool has_fast_memory =
      options.fast_memory && !fast_nodes(machine, machine.cpu_ids(), machine.node_ids()).empty();
  if (!bind_request.sizes_tasks || locality.steers() || has_fast_memory) return Ok{};
  if (options.fast_memory == planner::FastMemory::only)
    return fail("this machine has no high-bandwidth memory");
  if (options.fast_memory) warn("--hbm: this machine has no high-bandwidth memory");
  bind_request.request.reset();
  return Ok{};
}

Result<Plan> BindRequest::plan(const planner::Machine& machine, const planner::HostState& state) const {
  return locality.plan(machine, request.value_or(planner::Request{}), state, sizes_tasks);
}

Error bound_apart(const BindRequest& bind_request, std::string_view evidence) {
  return fail(
      "{} has already bound the ranks apart ({}); {}",
      bind_request.launcher ? bind_request.launcher->name : "the launcher", evidence,
      bind_request.launcher ? bind_request.launcher->remedy : "turn its binding off, as with --bind-to none");
}

}  // namespace nodeward::bind
