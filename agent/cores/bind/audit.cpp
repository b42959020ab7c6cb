#include "agent/cores/bind/audit.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/drivers.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "collectors/prober.hpp"

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

constexpr char kUnread = '\1';
constexpr Duration kSlowWalk = std::chrono::seconds{10};

// A task, as the process that holds it.
struct AuditedTask {
  std::size_t depth;  // of nesting: one process may hold a claim and a part of it
  planner::TaskPlan plan;
};

pid_t leader_of(const Claim& claim, const LivenessProbe& probe) {
  const ProcessIdentity& identity = std::ranges::find_if(claim.holders, &Holder::is_alive)->identity;
  return probe.locate(identity).value_or(identity.pid);
}

void find_overlaps(const std::vector<const Claim*>& claims, const LivenessProbe& probe,
                   const jobs::JobTable& table, Audit& result) {
  std::vector<IdSet> held;
  held.reserve(claims.size());
  for (const Claim* claim : claims) held.push_back(claim->held_cpus());
  for (std::size_t i = 0; i < claims.size(); ++i) {
    for (std::size_t j = i + 1; j < claims.size(); ++j) {
      const Claim& a = *claims[i];
      const Claim& b = *claims[j];
      if (!held[i].overlaps(held[j]) || contains(a.within, b.name) || contains(b.within, a.name)) continue;
      const std::vector pids{leader_of(a, probe), leader_of(b, probe)};
      result.findings.push_back({"overlap", pids,
                                 formatted("{} (pid {}){} and {} (pid {}){} both hold CPUs {}", a.command,
                                           pids[0], table.phrase_for(pids[0]), b.command, pids[1],
                                           table.phrase_for(pids[1]), (held[i] & held[j]).ranges())});
    }
  }
}

std::map<pid_t, AuditedTask> find_tasks(const std::vector<const Claim*>& claims, const LivenessProbe& probe,
                                        Audit& result) {
  std::map<pid_t, AuditedTask> tasks;
  for (const Claim* claim : claims) {
    for (const Holder& holder : claim->holders) {
      if (!holder.is_alive) continue;
      const auto pid = probe.locate(holder.identity);
      if (!pid) {
        result.unchecked.push_back(
            formatted("{} (pid {}) cannot be seen from here", claim->command, holder.identity.pid));
      } else if (!tasks.contains(*pid) || tasks.at(*pid).depth < claim->within.size()) {
        tasks.insert_or_assign(*pid, AuditedTask{claim->within.size(), claim->part(holder.rank)});
      }
    }
  }
  return tasks;
}

struct BoundProcess {
  pid_t pid = 0;
  std::string name;  // for a message
  const planner::TaskPlan* plan = nullptr;
};

void check_threads(const BoundProcess& process, Audit& result) {
  const IdSet& planned = process.plan->cpus;
  std::size_t strays = 0;
  IdSet outside;
  for (const std::string& thread : list_directory(formatted("/proc/{}/task", process.pid))) {
    const IdSet beyond =
        cpu_mask_of(parse_integer<pid_t>(thread).value_or(process.pid)).value_or({}) - planned;
    strays += beyond.empty() ? 0U : 1U;
    outside |= beyond;
  }
  if (strays == 0) return;
  result.findings.push_back({"cpus",
                             {process.pid},
                             formatted("{}: {} may run on CPUs {}, outside the planned {}", process.name,
                                       counted(strays, "thread"), outside.ranges(), planned.ranges())});
}

// Runs in a child. Empty if all is well; it begins with kUnread if the pages cannot be seen.
std::string describe_stray_pages(const BoundProcess& process) {
  const planner::TaskPlan& plan = *process.plan;
  const auto maps = read_file(formatted("/proc/{}/numa_maps", process.pid), 256 * kMiB);
  if (!maps)
    return maps.error().code != ESRCH && exists(formatted("/proc/{}", process.pid))
               ? kUnread + maps.error().message
               : "";
  std::uint64_t all_kib = 0;
  std::uint64_t stray_kib = 0;
  IdSet wrong_nodes;
  for (const auto& [node, kib] : private_kib_by_node(*maps)) {
    all_kib += kib;
    if (plan.nodes.has(node)) continue;
    stray_kib += kib;
    wrong_nodes.add(node);
  }
  // A preference may spill a little; a binding may not.
  if (stray_kib <= (plan.policy == MemoryPolicy::localonly ? 0 : all_kib / 10)) return "";
  return formatted("{}: {} of {} KiB are on node {}, but the plan is {} {}", process.name, stray_kib, all_kib,
                   wrong_nodes.ranges(), to_string(plan.policy), plan.nodes.ranges());
}

// Returns those that answered.
std::vector<BoundProcess> probe_memory(const std::vector<BoundProcess>& processes,
                                       std::string (*read)(const BoundProcess&), Duration slow,
                                       Audit& result) {
  std::vector<collectors::Probe> probes;
  for (const BoundProcess& process : processes)
    probes.push_back({formatted("memory of {}", process.pid), [&process, read] { return read(process); }});
  const auto outcomes = collectors::probe_once(std::move(probes), slow);
  std::vector<BoundProcess> answered;
  for (std::size_t at = 0; at < processes.size(); ++at) {
    const std::string answer = outcomes[at].answer.value_or(
        formatted("{}the pages of {} cannot be read: {}", kUnread, processes[at].name,
                  outcomes[at].stuck_since ? "it is stuck in the kernel" : outcomes[at].failure));
    if (answer.empty()) {
      answered.push_back(processes[at]);
    } else if (answer.starts_with(kUnread)) {
      result.unchecked.push_back(answer.substr(1));
    } else {
      result.findings.push_back({"memory", {processes[at].pid}, answer});
    }
  }
  return answered;
}

// The walk takes seconds for a large process. A short read, which needs the same lock, finds a stuck one
// sooner.
void check_pages(std::vector<BoundProcess> processes, Audit& result) {
  std::erase_if(processes, [](const BoundProcess& each) { return each.plan->policy == MemoryPolicy::none; });
  const auto try_lock = [](const BoundProcess& process) {
    collectors::environment_of(process.pid);
    return std::string{};
  };
  probe_memory(probe_memory(processes, try_lock, jobs::kSlowRead, result), describe_stray_pages, kSlowWalk,
               result);
}

// A program may open every GPU that it can see. So it is far only if it is beside none of those that it has
// open.
void check_gpus(const BoundProcess& process, const planner::Machine& machine, Audit& result) {
  const IdSet& cpus = process.plan->cpus;
  const std::vector<std::string> paths = collectors::paths_in_use(process.pid);
  if (paths.empty() && exists(formatted("/proc/{}", process.pid)))
    result.unchecked.push_back(formatted("the open files of {} cannot be read", process.name));
  std::vector<std::string> addresses;
  IdSet beside;
  for (const planner::Device& gpu : machine.devices_of(planner::Device::Kind::gpu)) {
    if (!contains(paths, device_file_of(gpu))) continue;
    addresses.push_back(gpu.address);
    beside |= machine.widened(gpu.cpus, resreq::Level::numa);
  }
  if (addresses.empty() || beside.overlaps(cpus)) return;
  result.findings.push_back({"gpu",
                             {process.pid},
                             formatted("{}: runs on CPUs {}, but has GPU {} open, which is beside CPUs {}",
                                       process.name, cpus.ranges(), join(addresses, ", "), beside.ranges())});
}

}  // namespace

Audit audit(const std::vector<Claim>& claims, const LivenessProbe& probe, const jobs::JobTable& table,
            planner::Machine machine) {
  ask_drivers(machine, {.gpus = true});
  const bool has_gpus = !machine.devices_of(planner::Device::Kind::gpu).empty();
  std::vector<const Claim*> live;
  for (const Claim& claim : claims) {
    // A launch that only asks has not been bound, and may yet withdraw.
    if (std::ranges::any_of(claim.holders,
                            [](const Holder& each) { return each.is_alive && !each.is_asking; }))
      live.push_back(&claim);
  }
  Audit result{.launches = live.size()};
  find_overlaps(live, probe, table, result);
  const std::map<pid_t, AuditedTask> tasks = find_tasks(live, probe, result);

  const auto& processes = table.processes();
  std::vector<BoundProcess> bound;
  for (const auto& [pid, process] : processes) {
    // A wrapper claims first and binds a moment later, and under --spawn it stays unbound.
    if (process.stat.has_ended || process.stat.name == "nodeward-bind") continue;
    pid_t holder = pid;
    for (std::size_t steps = 0;
         processes.contains(holder) && !tasks.contains(holder) && steps < processes.size(); ++steps)
      holder = processes.at(holder).stat.parent;
    if (const auto task = tasks.find(holder); task != tasks.end())
      bound.push_back({pid,
                       formatted("{} (pid {}){}", printable(process.stat.name), pid, table.phrase_for(pid)),
                       &task->second.plan});
  }
  std::ranges::sort(bound, {}, &BoundProcess::pid);
  result.processes = bound.size();
  for (const BoundProcess& process : bound) {
    check_threads(process, result);
    if (has_gpus) check_gpus(process, machine, result);
  }
  check_pages(std::move(bound), result);
  return result;
}

std::map<int, std::uint64_t> private_kib_by_node(std::string_view numa_maps) {
  std::map<int, std::uint64_t> kib;
  for (const std::string_view line : split(numa_maps, '\n')) {
    std::map<int, std::uint64_t> pages;
    std::uint64_t all_pages = 0;
    std::uint64_t private_pages = 0;
    std::uint64_t page_kib = 4;
    for (std::string_view value : words(line)) {
      const std::string_view key = take_until(value, '=');
      const std::uint64_t number = parse_integer<std::uint64_t>(value).value_or(0);
      if (key == "anon") private_pages = number;
      if (key == "kernelpagesize_kB") page_kib = number;
      const auto node = is_numbered(key, "N") ? parse_integer<int>(key.substr(1)) : std::nullopt;
      if (node && *node < kMaxIds) all_pages += pages[*node] = number;
    }
    // A mapping that mixes private and file pages does not say which are where.
    if (private_pages != all_pages) continue;
    for (const auto& [node, count] : pages) kib[node] += count * page_kib;
  }
  return kib;
}

}  // namespace nodeward::bind
