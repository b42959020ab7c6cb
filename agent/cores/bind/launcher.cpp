#include "agent/cores/bind/launcher.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/cores/bind/claim.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/task_environment.hpp"
#include "collectors/processes.hpp"

namespace nodeward::bind {
namespace {

struct LauncherKind {
  std::string_view name;
  std::string_view rank;
  std::string_view count;
  std::string_view ids;  // variables that tell one launch from another
  std::string_view remedy;
};

constexpr std::string_view kSlurmCounts = "SLURM_STEP_TASKS_PER_NODE";

constexpr std::string_view kFluxCount = "FLUX_JOB_SIZE";

// In the order that they usually nest, innermost first.
constexpr auto kLauncherKinds = std::to_array<LauncherKind>({
    {"torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "", "start torchrun without --numa-binding"},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid", "give mpirun --bind-to none"},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "", "set MV2_ENABLE_AFFINITY=0"},
    {"Hydra", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "",
     "give mpiexec -bind-to none, or set I_MPI_PIN=0 for Intel MPI"},
    {"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_APID", "give mpiexec --cpu-bind none"},
    {"Flux", "FLUX_TASK_LOCAL_ID", kFluxCount, "FLUX_JOB_ID", "give flux run -o cpu-affinity=on"},
    {"Slurm", "SLURM_LOCALID", kSlurmCounts, "SLURM_JOB_ID SLURM_STEP_ID", "give srun --cpu-bind=none"},
});

// Slurm lists every node's count, as in "2(x3),1".
std::optional<int> slurm_count(std::string_view list, std::string_view node_id) {
  auto skip = parse_integer<std::size_t>(node_id.empty() ? "0" : node_id);
  for (std::string_view repeats : split(list, ',')) {
    const auto count = parse_integer<int>(take_until(repeats, '('));
    const bool is_repeated = repeats.starts_with('x') && repeats.ends_with(')');
    const auto nodes = parse_integer<std::size_t>(is_repeated ? repeats.substr(1, repeats.size() - 2) : "1");
    if (!skip || !nodes || (!is_repeated && !repeats.empty())) return std::nullopt;
    if (*skip < *nodes) return count;
    *skip -= *nodes;
  }
  return std::nullopt;
}

// Flux gives only the whole job's count. This host is taken to have as many tasks as the fullest must have.
std::optional<int> flux_count(std::string_view tasks_text, std::string_view hosts_text, std::size_t rank) {
  const auto tasks = parse_integer<unsigned>(tasks_text);
  const std::size_t hosts = std::max(1U, parse_integer<unsigned>(hosts_text).value_or(1));
  if (rank >= tasks) return std::nullopt;
  return static_cast<int>(
      std::min<std::size_t>(std::max((*tasks + hosts - 1) / hosts, rank + 1), kMaxTasks + 1));
}

// Such as 0x00F0.
IdSet ids_in_mask(std::string_view digits) {
  IdSet ids;
  for (int id = 0; !digits.empty() && digits.back() != 'x' && id < kMaxIds; digits.remove_suffix(1)) {
    unsigned bits = 0;
    std::from_chars(&digits.back(), &digits.back() + 1, bits, 16);
    for (const unsigned bit : {1U, 2U, 4U, 8U}) {
      if ((bits & bit) != 0) ids.add(id);
      ++id;
    }
  }
  return ids;
}

// The launcher is the first ancestor that was not itself started as this rank.
std::size_t generations_to_launcher(const LauncherKind& kind, const Environment& environment,
                                    const std::vector<Ancestor>& ancestors) {
  const auto differs = [&](const Ancestor& ancestor) {
    return std::ranges::any_of(std::array{kind.rank, kind.count}, [&](std::string_view name) {
      return ancestor.environment.find(name) != environment.find(name);
    });
  };
  return static_cast<std::size_t>(std::ranges::find_if(ancestors, differs) - ancestors.begin());
}

}  // namespace

Result<std::optional<Launcher>> detect_launcher(const Environment& environment,
                                                const std::function<std::vector<Ancestor>()>& ancestors) {
  // A batch script has SLURM_LOCALID, and many scripts set LOCAL_RANK; it takes both variables to be a rank.
  std::vector<LauncherKind> present;
  std::ranges::copy_if(kLauncherKinds, std::back_inserter(present), [&](const LauncherKind& kind) {
    return !environment.get(kind.rank).empty() && !environment.get(kind.count).empty();
  });
  if (present.empty()) return std::optional<Launcher>{};

  const std::vector<Ancestor> line =
      present.size() > 1 || present.front().ids.empty() ? ancestors() : std::vector<Ancestor>{};
  const auto distance = [&](const LauncherKind& each) {
    return generations_to_launcher(each, environment, line);
  };
  const LauncherKind& kind = *std::ranges::min_element(present, {}, distance);

  const std::string rank_text = environment.get(kind.rank);
  const std::string count_text = environment.get(kind.count);
  const auto rank = parse_integer<std::size_t>(rank_text);
  const auto count = kind.count == kSlurmCounts ? slurm_count(count_text, environment.get("SLURM_NODEID"))
                     : kind.count == kFluxCount
                         ? flux_count(count_text, environment.get("FLUX_JOB_NNODES"), rank.value_or(0))
                         : parse_integer<int>(count_text);
  if (!rank || !count || *count < 1 || *count > kMaxTasks || *rank >= static_cast<std::size_t>(*count)) {
    return fail("{}={} and {}={} do not make a rank on this host", kind.rank, quote(rank_text), kind.count,
                quote(count_text));
  }

  Launcher launcher{kind.name, kind.remedy, *rank, *count, std::string{kind.name}};
  for (const std::string_view name : words(kind.ids)) {
    launcher.id += " " + environment.get(name);
    launcher.id_is_unique |= environment.find(name).has_value();
  }
  if (kind.ids.empty() && distance(kind) < line.size()) launcher.id += " " + line[distance(kind)].id;
  return std::optional{std::move(launcher)};
}

std::optional<planner::Plan> masks_from_launcher(const Launcher& launcher, const Environment& environment,
                                                 const IdSet& mask) {
  if (environment.get("SLURM_CPU_BIND_TYPE") != "mask_cpu:") return std::nullopt;
  const std::string list = environment.get("SLURM_CPU_BIND_LIST");
  planner::Plan plan;
  for (const std::string_view each : split(list, ',')) plan.push_back({ids_in_mask(each), ids_in_mask(each)});
  const bool are_apart =
      std::ssize(plan) == launcher.tasks && plan[launcher.rank].cpus == mask && union_of(plan).cpus != mask;
  return are_apart ? std::optional{std::move(plan)} : std::nullopt;
}

void restore_variables_of_this_host(Environment& environment,
                                    const std::function<std::vector<Ancestor>()>& ancestors) {
  const LauncherKind& hydra = *std::ranges::find(kLauncherKinds, "Hydra", &LauncherKind::name);
  if (!environment.find(kHostVariable) || !environment.find(hydra.rank)) return;
  const std::vector<Ancestor> line = ancestors();
  const std::size_t distance = generations_to_launcher(hydra, environment, line);
  if (distance == line.size()) return;
  const Environment& local = line[distance].environment;
  if (local.find("LSB_JOBID") != environment.find("LSB_JOBID") ||
      local.find(kHostVariable) == environment.find(kHostVariable) || !local.find(kHostVariable))
    return;
  const std::string names = formatted(
      "{} {} {} {} NODEWARD_DIR NODEWARD_LEDGER LSB_DJOB_HOSTFILE LSB_DJOB_RANKFILE LSB_BIND_CPU_LIST "
      "LSB_BIND_MEM_LIST LSB_BIND_MEM_POLICY CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK",
      kHostVariable, kHostFileVariable, kJobHostFileVariable, kClaimVariable);
  for (const std::string_view name : words(names)) {
    const auto value = local.find(name);
    value ? environment.set(name, *value) : environment.unset(name);
  }
}

std::vector<Ancestor> ancestors_of_this_process() {
  std::vector<Ancestor> line;
  for (const collectors::ProcessStat& process : collectors::ancestors())
    line.push_back(
        {formatted("{}@{}", process.pid, process.start_ticks), collectors::environment_of(process.pid)});
  return line;
}

}  // namespace nodeward::bind
