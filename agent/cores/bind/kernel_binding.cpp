#include "agent/cores/bind/kernel_binding.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <limits>

#include "agent/cores/bind/processes.hpp"

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

constexpr std::size_t kWordBits = std::numeric_limits<IdSet::Word>::digits;
constexpr int kPreferredMany = 5;  // MPOL_PREFERRED_MANY, from Linux 5.15; older headers lack the name

using Mask = std::array<IdSet::Word, kMaxIds / kWordBits>;

// The C library has no functions for these two calls. libnuma has, but it scans /sys at every start of a
// program.
bool get_policy(int* mode, Mask& nodes, unsigned long flags) {
  return ::syscall(SYS_get_mempolicy, mode, nodes.data(), static_cast<unsigned long>(kMaxIds), nullptr,
                   flags) == 0;
}

int set_policy(int mode, const IdSet& nodes) {
  // The kernel reads one bit fewer than it is told.
  return ::syscall(SYS_set_mempolicy, mode, nodes.words().data(), nodes.words().size() * kWordBits + 1) == 0
             ? 0
             : errno;
}

}  // namespace

Result<IdSet> cpu_mask_of(pid_t thread) {
  Mask mask{};
  if (::sched_getaffinity(thread, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0)
    return fail_errno("cannot read the CPU mask");
  return IdSet::from_words(mask);
}

std::optional<IdSet> allowed_nodes() {
  Mask mask{};
  if (get_policy(nullptr, mask, MPOL_F_MEMS_ALLOWED)) return IdSet::from_words(mask);
  // A container's seccomp filter may refuse the call.
  const IdSet nodes = IdSet::parse(status_field("self", "Mems_allowed_list")).value_or({});
  return nodes.empty() ? std::nullopt : std::optional{nodes};
}

Result<> bind_cpus(const IdSet& cpus, pid_t thread) {
  if (::sched_setaffinity(thread, cpus.words().size_bytes(),
                          reinterpret_cast<const cpu_set_t*>(cpus.words().data())) != 0) {
    return fail_errno("cannot bind to CPUs {}", cpus.ranges());
  }
  const IdSet granted = NW_TRY(cpu_mask_of(thread));
  if (granted != cpus)
    return fail("asked for CPUs {}, but the kernel granted {}", cpus.ranges(), granted.ranges());
  return Ok{};
}

Result<> bind_memory(MemoryPolicy policy, const IdSet& nodes) {
  if (policy == MemoryPolicy::none) return Ok{};
  int mode = policy == MemoryPolicy::localonly ? MPOL_BIND : MPOL_INTERLEAVE;
  if (policy == MemoryPolicy::localprefer) mode = nodes.ids().size() > 1 ? kPreferredMany : MPOL_PREFERRED;
  IdSet asked = nodes;
  int error = set_policy(mode, asked);
  if (error == EINVAL && mode == kPreferredMany) {
    // An older kernel can prefer only one node, which would starve the task's other CPUs. Its local policy
    // serves each CPU from its own node first, which is what was asked.
    mode = MPOL_DEFAULT;
    asked = {};
    error = set_policy(mode, asked);
  }
  const std::string what = formatted("membind={} on node {}", to_string(policy), nodes.ranges());
  if (error != 0) {
    return fail("the kernel refuses {}: {}{}", what, std::strerror(error),
                error == EPERM ? " (a container needs CAP_SYS_NICE for this)" : "");
  }
  int granted_mode = 0;
  Mask granted{};
  if (!get_policy(&granted_mode, granted, 0)) return fail_errno("cannot read back {}", what);
  if (granted_mode != mode || IdSet::from_words(granted) != asked) {
    return fail("asked for {}, but the kernel granted policy {} on node {}", what, granted_mode,
                IdSet::from_words(granted).ranges());
  }
  return Ok{};
}

}  // namespace nodeward::bind
