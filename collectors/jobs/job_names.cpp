#include "collectors/jobs/job_names.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::jobs {
namespace {

std::string with_index(std::string_view number, std::string_view index) {
  constexpr std::size_t kLongestNumber = 20;
  if (!is_digits(number) || std::max(number.size(), index.size()) > kLongestNumber) return "";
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
      // From Slurm 26.05, the folder's name does not tell the job's number.
      if (id.empty() && (!above.ends_with("slurmstepd.scope/") || folder == "system")) continue;
      if (job.id.empty()) job.id = id;
      if (line.starts_with("0::") && id == job.id) job.cgroup = formatted("{}{}", above, folder);
      break;
    }
  }
  return job;
}

std::string job_in_variables(const Environment& environment) {
  // A queue's POST_EXEC is no further run of its job. On volclava, the job itself has the first variable too.
  if (environment.find("LSB_JOBEXIT_STAT") && environment.get("PATH") == "/bin:/usr/bin:/sbin:/usr/sbin")
    return "";
  if (environment.get("SLURM_SCRIPT_CONTEXT").starts_with("epilog")) return "";
  const std::string id = with_index(environment.get("LSB_JOBID"), environment.get("LSB_JOBINDEX"));
  return id.empty() ? with_index(environment.get("SLURM_JOB_ID"), "") : id;
}

int slots_in_variables(const Environment& environment, std::string_view host) {
  const std::string pairs = environment.get("LSB_MCPU_HOSTS");
  const std::vector<std::string_view> shares = words(pairs);
  int slots = 0;
  for (std::size_t at = 0; at + 1 < shares.size(); at += 2) {
    if (shares.size() == 2 || syntax::same_host(shares[at], host))
      slots += parse_integer<std::uint16_t>(shares[at + 1]).value_or(0);
  }
  return slots > 0 ? slots : parse_integer<std::uint16_t>(environment.get("SLURM_CPUS_ON_NODE")).value_or(0);
}

Result<> check_job_id(std::string_view id) {
  std::string_view rest = id;
  const std::string_view number = take_until(rest, '[');
  if (!id.empty() && with_index(number, take_until(rest, ']')) == id) return Ok{};
  return fail("{} is not a job's id, such as 812 or 812[3]", quote(id));
}

bool is_job(std::string_view id, std::string_view wanted) {
  return id == wanted || id.substr(0, id.find('[')) == wanted;
}

bool is_schedulers_daemon(std::string_view process_name) {
  return contains(words("sbatchd res slurmd slurmstepd nodewardd nodeward-shephe"), process_name);
}

}  // namespace nodeward::jobs
