#include "agent/cores/bind/audit.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/drivers.hpp"
#include "agent/cores/bind/job_names.hpp"
#include "agent/cores/bind/kernel_binding.hpp"

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

// A task, as the process that holds it.
struct AuditedTask {
  std::size_t depth;  // of nesting: one process may hold a claim and a part of it
  planner::TaskPlan plan;
};

pid_t leader_of(const Claim& claim, const LivenessProbe& probe) {
  const ProcessIdentity& identity = std::ranges::find_if(claim.holders, &Holder::is_alive)->identity;
  return probe.locate(identity).value_or(identity.pid);
}

void find_overlaps(const std::vector<const Claim*>& claims, const LivenessProbe& probe, Audit& result) {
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
                                           pids[0], JobNames{}.phrase_for(pids[0]), b.command, pids[1],
                                           JobNames{}.phrase_for(pids[1]), (held[i] & held[j]).ranges())});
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

std::string name_of(const collectors::ProcessStat& process) {
  return formatted("{} (pid {}){}", printable(process.name), process.pid, JobNames{}.phrase_for(process.pid));
}

void check_threads(const collectors::ProcessStat& process, const IdSet& planned, Audit& result) {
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
                             formatted("{}: {} may run on CPUs {}, outside the planned {}", name_of(process),
                                       counted(strays, "thread"), outside.ranges(), planned.ranges())});
}

void check_pages(const collectors::ProcessStat& process, const planner::TaskPlan& plan, Audit& result) {
  const auto maps = read_file(formatted("/proc/{}/numa_maps", process.pid), 256 * kMiB);
  if (!maps) {
    if (maps.error().code != ESRCH && exists(formatted("/proc/{}", process.pid)))
      result.unchecked.push_back(maps.error().message);
    return;
  }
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
  if (stray_kib <= (plan.policy == MemoryPolicy::localonly ? 0 : all_kib / 10)) return;
  result.findings.push_back(
      {"memory",
       {process.pid},
       formatted("{}: {} of {} KiB are on node {}, but the plan is {} {}", name_of(process), stray_kib,
                 all_kib, wrong_nodes.ranges(), to_string(plan.policy), plan.nodes.ranges())});
}

// A program may open every GPU that it can see. So it is far only if it is beside none of those that it has
// open.
void check_gpus(const collectors::ProcessStat& process, const IdSet& cpus, const planner::Machine& machine,
                Audit& result) {
  const std::vector<std::string> paths = collectors::paths_in_use(process.pid);
  if (paths.empty() && exists(formatted("/proc/{}", process.pid)))
    result.unchecked.push_back(formatted("the open files of {} cannot be read", name_of(process)));
  std::vector<std::string> addresses;
  IdSet beside;
  for (const planner::Device& gpu : machine.devices_of(planner::Device::Kind::gpu)) {
    if (!contains(paths, device_file_of(gpu))) continue;
    addresses.push_back(gpu.address);
    beside |= machine.widened(gpu.cpus, resreq::Level::numa);
  }
  if (addresses.empty() || beside.overlaps(cpus)) return;
  result.findings.push_back(
      {"gpu",
       {process.pid},
       formatted("{}: runs on CPUs {}, but has GPU {} open, which is beside CPUs {}", name_of(process),
                 cpus.ranges(), join(addresses, ", "), beside.ranges())});
}

}  // namespace

Audit audit(const std::vector<Claim>& claims, const LivenessProbe& probe, planner::Machine machine) {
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
  find_overlaps(live, probe, result);
  const std::map<pid_t, AuditedTask> tasks = find_tasks(live, probe, result);

  const std::vector<collectors::ProcessStat> processes = collectors::visible_processes();
  std::map<pid_t, pid_t> parents;
  for (const collectors::ProcessStat& process : processes) parents[process.pid] = process.parent;
  for (const collectors::ProcessStat& process : processes) {
    // A wrapper claims first and binds a moment later, and under --spawn it stays unbound.
    if (process.has_ended || process.name == "nodeward-bind") continue;
    pid_t holder = process.pid;
    for (std::size_t steps = 0; holder != 0 && !tasks.contains(holder) && steps < processes.size(); ++steps)
      holder = parents[holder];
    const auto task = tasks.find(holder);
    if (task == tasks.end()) continue;
    ++result.processes;
    check_threads(process, task->second.plan.cpus, result);
    if (task->second.plan.policy != MemoryPolicy::none) check_pages(process, task->second.plan, result);
    if (has_gpus) check_gpus(process, task->second.plan.cpus, machine, result);
  }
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
