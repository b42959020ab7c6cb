#include "agent/cores/bind/lsf_job.hpp"

#include "agent/base/text.hpp"
#include "agent/cores/bind/claim.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

Result<planner::TaskPlan> parse_placed_task(const std::vector<std::string_view>& fields) {
  if (fields.size() != 2 && fields.size() != 4)
    return fail("expected `host cpus [nodes policy]`, found {}", counted(fields.size(), "field"));
  const IdSet cpus = NW_TRY(IdSet::parse(fields[1]));
  planner::TaskPlan task{.allocated = cpus, .cpus = cpus};
  if (fields.size() == 2) return task;
  if (fields[3] != "1" && fields[3] != "2")
    return fail("memory policy {} is neither 1 (localonly) nor 2 (localprefer)", quote(fields[3]));
  task.nodes = NW_TRY(IdSet::parse(fields[2]));
  task.policy = fields[3] == "1" ? MemoryPolicy::localonly : MemoryPolicy::localprefer;
  return task;
}

struct HostSlots {
  std::string_view host;
  int slots;
};

// A host may be listed more than once.
std::vector<HostSlots> job_hosts(const Environment& environment) {
  const auto counted_list = environment.find("LSB_MCPU_HOSTS");
  std::string_view list = counted_list.value_or(environment.find("LSB_HOSTS").value_or(""));
  std::vector<HostSlots> hosts;
  for (std::string_view name = take_word(list); !name.empty(); name = take_word(list))
    hosts.push_back({name, counted_list ? parse_integer<std::uint16_t>(take_word(list)).value_or(0) : 1});
  return hosts;
}

}  // namespace

std::string scheduler_host_name(const Environment& environment) {
  const std::string told = environment.get(kHostVariable);
  return told.empty() ? this_host_name() : told;
}

std::string affinity_file_line(std::string_view host, const planner::TaskPlan& task) {
  const bool is_strict = task.policy == MemoryPolicy::localonly;
  if (!is_strict && task.policy != MemoryPolicy::localprefer)
    return formatted("{} {}\n", host, task.cpus.list());
  return formatted("{} {} {} {}\n", host, task.cpus.list(), task.nodes.list(), is_strict ? 1 : 2);
}

Result<planner::Plan> parse_affinity_file(std::string_view text, std::string_view host) {
  const std::string clean = NW_TRY(syntax::normalise_text(text));
  planner::Plan plan;
  int number = 0;
  for (std::string_view rest = clean; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    ++number;
    if (std::string_view first = line; !syntax::same_host(take_word(first), host)) continue;
    if (plan.size() == kMaxTasks) return fail("more than {} tasks on this host", kMaxTasks);
    const Result<planner::TaskPlan> task = parse_placed_task(words(line));
    if (!task) return fail("line {}: {}", number, syntax::with_lookalike(task.error().message, line));
    plan.push_back(*task);
  }
  return plan;
}

bool spans_hosts(const Environment& environment) {
  const std::vector<HostSlots> hosts = job_hosts(environment);
  return parse_integer<int>(environment.get("SLURM_JOB_NUM_NODES")) > 1 ||
         std::ranges::any_of(hosts, [&](const HostSlots& each) { return each.host != hosts.front().host; });
}

std::optional<int> slots_on_host(const Environment& environment, std::string_view host) {
  int slots = 0;
  for (const HostSlots& each : job_hosts(environment)) {
    if (syntax::same_host(each.host, host)) slots = std::min(slots + each.slots, kMaxTasks);
  }
  return slots > 0 ? std::optional{slots} : std::nullopt;
}

}  // namespace nodeward::bind
