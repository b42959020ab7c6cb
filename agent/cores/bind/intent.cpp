#include "agent/cores/bind/intent.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::binding {
namespace {

using affinity::Plan;

Result<> find_rank(const Choices& choices, const Surroundings& around, Intent& intent) {
  intent.launcher = NW_TRY(detect_launcher(around.environment, ancestors_of_this_process));
  if (intent.launcher)
    intent.launcher_seen = formatted("{} rank {}", intent.launcher->id, intent.launcher->rank);
  const bool is_served =
      around.enclosure && around.environment.find(kLauncherVariable) == intent.launcher_seen;
  // In a shell from `srun --pty`, -n 4 means four tasks together and not the first of four.
  const bool is_just_a_shell = intent.launcher && intent.launcher->tasks == 1 && choices.tasks > 1;
  if (is_served || is_just_a_shell || choices.spawns || choices.job_shell) intent.launcher.reset();
  intent.rank = choices.rank;
  if (intent.launcher && !choices.rank) intent.rank = intent.launcher->rank;
  return Ok{};
}

// The variable travels with the submitter's environment, so it may be another job's.
Result<std::optional<Plan>> read_placement(const Choices& choices, const Surroundings& around,
                                           const Intent& intent) {
  const std::string path = around.environment.get(kHostFileVariable);
  if (path.empty() || !around.mask) return std::optional<Plan>{};
  const auto stale = [&](std::string_view why) {
    // Inside a narrower binding of our own making, that is as it should be.
    if (!around.enclosure) around.warn(formatted("ignoring {}: {}", kHostFileVariable, why));
    return std::optional<Plan>{};
  };
  const auto text = read_file(path, 256 * kMiB);
  if (!text) return stale(text.error().message);
  if (trim(*text).empty()) return std::optional<Plan>{};  // a job without affinity
  Plan plan = NW_TRY(parse_affinity_file(*text, around.host).within(printable(path)));
  if (plan.empty()) return stale(formatted("{} has no line for {}", printable(path), printable(around.host)));
  // Inside the bound job, -R divides the claim, unless these are the very ranks that the scheduler placed.
  const bool are_its_ranks = intent.launcher && intent.launcher->tasks == std::ssize(plan);
  if (around.enclosure && !choices.requirements.empty() && !are_its_ranks) return std::optional<Plan>{};

  const affinity::IdSet all = union_of(plan).cpus;
  const bool has_line = intent.rank < plan.size();
  const affinity::IdSet& wanted = intent.rank && has_line ? plan[*intent.rank].cpus : all;
  const bool fits_mask = around.mask->includes(wanted);
  if (fits_mask && has_line) return std::optional{std::move(plan)};
  if (fits_mask) {
    return fail("this is rank {} on this host, but {} places only {} here", intent.rank.value_or(0),
                printable(path), counted(plan.size(), "task"));
  }
  const std::string evidence = formatted("the scheduler gave CPUs {}, but the inherited mask is {}",
                                         wanted.ranges(), around.mask->ranges());
  if (intent.launcher && intent.launcher->tasks > 1 && all.includes(*around.mask))
    return bound_apart(intent, evidence);
  return stale(evidence);
}

bool has_affinity_section(const std::string& text) {
  std::string squeezed = lower(text);
  std::erase_if(squeezed, is_blank);
  return squeezed.find("affinity[") != std::string::npos;
}

Result<resreq::BindingRequirement> read_requirement(const Choices& choices, const Surroundings& around,
                                                    Intent& intent) {
  if (!choices.requirements.empty()) {
    intent.source = "-R";
    return resreq::parse_binding_requirement(choices.requirements, around.warn);
  }
  const std::string ours = around.environment.get(kAffinityVariable);
  intent.source = trim(ours).empty() ? "LSB_EFFECTIVE_RSRCREQ" : kAffinityVariable;
  const std::string text = around.environment.get(intent.source);
  // A job that asks LSF for no affinity must run, however exotic the rest of its string.
  if (trim(ours).empty() && !has_affinity_section(text)) return resreq::BindingRequirement{};
  return resreq::parse_binding_requirement({&text, 1}, around.warn).within(intent.source);
}

// Applies the site's lsb.params and lsf.conf.
void complete_request(const Choices& choices, const Surroundings& around,
                      const resreq::BindingRequirement& wanted, Intent& intent) {
  const syntax::SiteFiles files{around.environment};
  const auto path = files.batch_file("lsb.params");
  const auto parameters =
      path ? syntax::read_document(*path).value_or({}).lines_of("Parameters") : std::vector<syntax::Line>{};
  const auto parameter = [&](std::string_view name) {
    const std::string overriding = around.environment.get(name);
    return overriding.empty() ? syntax::find_value(parameters, name).value_or("") : overriding;
  };

  if (const std::string name = parameter("JOB_DISTRIBUTE_ON_HOST"); !choices.between_jobs && !name.empty()) {
    const auto distribution = resreq::parse_distribution(name);
    if (distribution) intent.between_jobs = *distribution;
    if (!distribution) around.warn("ignoring JOB_DISTRIBUTE_ON_HOST: " + distribution.error().message);
  }
  intent.between_jobs = choices.between_jobs.value_or(intent.between_jobs);

  affinity::Request& request =
      intent.request.emplace(affinity::Request{wanted.affinity.value_or(resreq::Affinity{}), intent.tasks});
  if (!wanted.memory) return;
  using Per = resreq::Reservation::Per;
  std::string per_task = parameter("RESOURCE_RESERVE_PER_TASK");
  if (per_task.empty()) per_task = parameter("RESOURCE_RESERVE_PER_SLOT");  // its older name
  const Per usual = syntax::parse_yes_or_no(per_task).value_or(false) ? Per::task : Per::host;
  const std::string unit_name = files.parameter("LSF_UNIT_FOR_LIMITS");
  const auto unit = resreq::parse_size_unit(unit_name);
  if (!unit && !unit_name.empty()) {
    around.warn(syntax::with_lookalike(
        formatted("ignoring LSF_UNIT_FOR_LIMITS: {} is no unit", quote(unit_name)), unit_name));
  }
  const double mb = wanted.memory->amount.in_mb(unit.value_or('M'));
  request.memory_mb_per_task = wanted.memory->per.value_or(usual) == Per::task ? mb : mb / intent.tasks;
}

int count_tasks(const Choices& choices, const Surroundings& around, const Intent& intent) {
  if (choices.tasks) return *choices.tasks;
  if (intent.placed) return static_cast<int>(intent.placed->size());
  if (intent.launcher) return intent.launcher->tasks;
  if (around.enclosure && around.enclosure->is_one_task) return 1;
  return slots_on_host(around.environment, around.host).value_or(1);
}

// Need not be unique: two launches that look alike fill the places of two like plans.
std::string launch_key(const Intent& intent, const Environment& environment) {
  const std::string traits =
      formatted("{}|{}|{}|{}|{}|{}", intent.launcher ? intent.launcher->id : "", environment.get("LSB_JOBID"),
                environment.get("LSB_JOBINDEX"), environment.get("SLURM_JOB_ID"), intent.tasks,
                intent.request ? to_string(intent.request->affinity) : environment.get(kHostFileVariable));
  return formatted("{:016x}", std::hash<std::string>{}(traits));
}

}  // namespace

Result<Intent> make_intent(const Choices& choices, const Surroundings& surroundings) {
  Intent intent{.holder = choices.job_shell};
  // Odd launcher variables matter only if there is something to bind.
  const Result<> ranked = find_rank(choices, surroundings, intent);
  intent.placed = NW_TRY(read_placement(choices, surroundings, intent));
  intent.tasks = count_tasks(choices, surroundings, intent);
  if (intent.placed) {
    intent.source = kHostFileVariable;
    if (choices.spawns && static_cast<std::size_t>(intent.tasks) > intent.placed->size()) {
      return fail("-n asks for {} tasks, but the scheduler placed {} on this host", intent.tasks,
                  intent.placed->size());
    }
  } else if (const auto wanted = NW_TRY(read_requirement(choices, surroundings, intent)); wanted.affinity) {
    complete_request(choices, surroundings, wanted, intent);
    if (intent.rank >= static_cast<std::size_t>(intent.tasks)) {
      return fail("rank {} is not among {}; ranks count from 0, and -n gives their number",
                  intent.rank.value_or(0), counted(static_cast<std::size_t>(intent.tasks), "task"));
    }
  }
  if (intent.binds() && !ranked && !choices.job_shell) return ranked.error();
  if (intent.rank) intent.launch = launch_key(intent, surroundings.environment);
  return intent;
}

Error bound_apart(const Intent& intent, std::string_view evidence) {
  return fail("{} has already bound the ranks apart ({}); {}",
              intent.launcher ? intent.launcher->name : "the launcher", evidence,
              intent.launcher ? intent.launcher->remedy : "turn its binding off, as with --bind-to none");
}

}  // namespace nodeward::binding
