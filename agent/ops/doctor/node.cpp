// Whether this node can bind, confine and reach its dispatcher.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/ops/doctor/doctor.hpp"

namespace nodeward::doctor {
namespace {

constexpr std::chrono::seconds kDoctorsPatience{10};

void examine_memory_policy(const Examination& report) {
  const Result<planner::Machine> machine = bind::discover_this_machine();
  if (!machine)
    return report.fault(
        machine.error().message,
        "install nodeward-bind's package, and hwloc 2: hwloc-libs on RHEL, libhwloc15 on Debian");
  // The policy is this process's own, and allows every node that it may use anyway.
  const IdSet nodes = bind::allowed_nodes().value_or(machine->node_ids());
  if (const Result<> bound = bind::bind_memory(resreq::MemoryPolicy::localonly, nodes); !bound) {
    return report.fault(
        bound.error().message + "; so membind=localonly fails, and localprefer has no effect",
        exists("/sys/devices/system/node")
            ? "allow set_mempolicy: --cap-add SYS_NICE for a container, SystemCallFilter= for a unit"
            : "boot a kernel with CONFIG_NUMA, or leave membind out");
  }
  report.otherwise_ok(formatted("memory policies work; {}, {}", counted(machine->nodes.size(), "NUMA node"),
                                counted(machine->cpus.size(), "CPU")));
}

void examine_cgroups(const CheckedNode& node, const Examination& report) {
  const std::string mount = node.root + "/sys/fs/cgroup";
  const std::string controllers = read_attribute(mount + "/cgroup.controllers");
  std::string lack;
  std::string remedy;
  if (!exists(mount + "/cgroup.controllers")) {
    lack = list_directory(mount).empty() ? "no cgroups are mounted"
           : exists(mount + "/unified")  ? "hybrid cgroups"
                                         : "cgroup v1";
    remedy = "boot with systemd.unified_cgroup_hierarchy=1";
  } else if (!contains(words(controllers), "cpuset") || !contains(words(controllers), "memory")) {
    lack = "cgroup v2 without the cpuset and memory controllers";
    remedy = "take cgroup_disable= off the kernel's command line, or delegate both to this container";
  } else if (!exists(node.root + "/run/systemd/system")) {
    lack = "cgroup v2 without systemd";
    remedy = "run nodewardd as its systemd service";
  }
  if (lack.empty()) return report.otherwise_ok("cgroup v2, with cpuset and memory");
  if (node.runs_jobs())
    report.doubt(lack + ", so a job can leave its cores, and memory limits are only checked once a second",
                 remedy);
  report.otherwise_ok(lack + ", which matters only if nodewardd is to run jobs here");
}

void examine_dispatcher(const CheckedNode& node, const Examination& report) {
  const std::string directory = node.environment.get(net::kDirectoryVariable);
  if (!node.runs_jobs() && directory.empty())
    return report.otherwise_ok("none is configured, so nodewardd runs no jobs here");
  const auto cluster = net::expect<protocol::ClusterView>(
      net::exchange(node.environment, protocol::DescribeCluster{}, kDoctorsPatience));
  if (!cluster) {
    const std::string& cause = cluster.error().message;
    const bool agent_answered = net::is_agent_listening(node.environment) && cluster.error().code == EAGAIN;
    return report.fault(
        printable(cause),
        agent_answered ? "check that nodewardd runs there with LISTEN set, that no firewall closes the port, "
                         "and that both nodes have the same key"
        : directory.empty()
            ? "systemctl enable nodewardd; systemctl restart nodewardd; journalctl -u nodewardd"
            : "start nodewardd --dir " + printable(shell_word(directory)));
  }
  std::vector<std::string_view> lost;
  for (const protocol::HostView& host : cluster->hosts) {
    if (host.status == placement::HostStatus::unavailable) lost.push_back(host.name);
  }
  if (!lost.empty()) {
    report.doubt(formatted("{} of {} unavailable, such as {}", lost.size(),
                           counted(cluster->hosts.size(), "host"), printable(lost.front())),
                 "run nodeward doctor there; bhosts lists them all");
  }
  report.otherwise_ok(formatted("{} answers, with {}", printable(cluster->dispatcher),
                                counted(cluster->hosts.size(), "host")));
}

}  // namespace

void examine_node(const CheckedNode& node, Diagnoses& diagnoses) {
  examine_memory_policy({diagnoses, "binding"});
  examine_ledger(node, {diagnoses, "ledger"});
  examine_cgroups(node, {diagnoses, "cgroups"});
  examine_dispatcher(node, {diagnoses, "dispatcher"});
}

}  // namespace nodeward::doctor
