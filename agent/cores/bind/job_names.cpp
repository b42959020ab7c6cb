#include "agent/cores/bind/job_names.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

// Whatever started such a daemon, its children begin afresh.
constexpr std::string_view kSchedulerDaemons = "sbatchd res slurmd slurmstepd nodewardd nodeward-shephe";
constexpr int kMaxDepth = 1000;
// A process that is seen between its fork and its exec does not look like its job yet.
constexpr int kLooksAtAProcess = 2;

std::string with_index(std::string_view number, std::string_view index) {
  if (!is_digits(number)) return "";
  return is_digits(index) && index != "0" ? formatted("{}[{}]", number, index) : std::string{number};
}

// LSF has job.812.N.TIME, Slurm job_812, and our dispatcher job.812.INDEX.TIME.
std::string job_in_folder(std::string_view above, std::string_view folder) {
  const auto is_below = [&](std::string_view name) { return above.find(name) != std::string_view::npos; };
  if (is_numbered(folder, "job_") && is_below("slurm")) return std::string{folder.substr(4)};
  if (take_until(folder, '.') != "job") return "";
  std::string_view id = take_until(folder, '.');
  if (is_below("/nodeward")) return with_index(id, take_until(folder, '.'));
  const std::string_view number = take_until(id, '[');
  return is_below("/lsf") ? with_index(number, take_until(id, ']')) : "";
}

}  // namespace

ProcessJob job_in_cgroups(std::string_view cgroups) {
  ProcessJob job;
  for (const std::string_view line : split(cgroups, '\n')) {
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    // A user can make cgroups of any name below their own slice.
    if (path.starts_with("/user.slice/")) continue;
    for (std::string_view rest = path; !rest.empty();) {
      const std::string_view above = path.substr(0, path.size() - rest.size());
      const std::string_view folder = take_until(rest, '/');
      const std::string id = job_in_folder(above, folder);
      if (id.empty()) continue;
      if (job.id.empty()) job.id = id;
      if (line.starts_with("0::") && id == job.id) job.cgroup = formatted("{}{}", above, folder);
      break;
    }
  }
  return job;
}

std::string job_in_variables(const Environment& environment) {
  const std::string id = with_index(environment.get("LSB_JOBID"), environment.get("LSB_JOBINDEX"));
  return id.empty() ? with_index(environment.get("SLURM_JOB_ID"), "") : id;
}

ProcessJob JobNames::find(const collectors::ProcessStat& process, int depth) {
  if (process.is_kernel_thread || depth > kMaxDepth) return {};
  Known& known = known_[process.pid];
  if (known.start_ticks != process.start_ticks) known = {.start_ticks = process.start_ticks};
  if (std::exchange(known.round, round_) == round_ || !known.job.id.empty() ||
      known.looks == kLooksAtAProcess)
    return known.job;
  ++known.looks;
  known.job = look_up(process, depth);
  return known.job;
}

ProcessJob JobNames::look_up(const collectors::ProcessStat& process, int depth) {
  const auto job_of = [&](pid_t pid) {
    const auto known = known_.find(pid);
    if (known != known_.end() && known->second.round == round_) return known->second.job;
    const auto other = pid > 0 ? collectors::process_stat(std::to_string(pid)) : std::nullopt;
    return other ? find(*other, depth + 1) : ProcessJob{};
  };
  ProcessJob job = job_in_cgroups(read_attribute(formatted("/proc/{}/cgroup", process.pid)));
  if (contains(words(kSchedulerDaemons), process.name)) return job;
  // An orphan that has cleared its variables is still in its job's process group or session.
  std::string inherited;
  for (const pid_t relative : {process.parent, process.group, process.session}) {
    if (inherited.empty()) inherited = job_of(relative).id;
  }
  if (inherited.empty()) inherited = job_in_variables(collectors::environment_of(process.pid));
  // A cgroup's name may lack the index of an array's element.
  if (job.id.empty() || inherited.starts_with(job.id + "[")) job.id = inherited;
  return job;
}

std::string JobNames::phrase_for(pid_t pid) {
  const std::string id =
      of(collectors::process_stat(std::to_string(pid)).value_or(collectors::ProcessStat{})).id;
  return id.empty() ? "" : " in job " + id;
}

void JobNames::start_round() {
  std::erase_if(known_, [&](const auto& each) { return each.second.round != round_; });
  ++round_;
}

}  // namespace nodeward::bind
