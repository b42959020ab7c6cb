#include "agent/cores/bind/kernel_binding.hpp"

#include <numa.h>
#include <numaif.h>

#include <array>
#include <limits>

#include "collectors/processes.hpp"

// libnuma would print its own warnings into the job's output, for example in a container without /sys. They
// concern its tables of the machine, which we do not use.
extern "C" void numa_warn(int /*number*/, char* /*format*/, ...) {}  // NOLINT(cert-dcl50-cpp)

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

constexpr std::size_t kWordBits = std::numeric_limits<IdSet::Word>::digits;
constexpr int kPreferredMany = 5;  // MPOL_PREFERRED_MANY, from Linux 5.15; older headers lack the name

using Mask = std::array<IdSet::Word, kMaxIds / kWordBits>;

// libnuma's numa_set_membind() and its like return nothing, and only print when they fail. Its functions in
// numaif.h give the cause.
bool get_policy(int* mode, Mask& nodes, unsigned flags) {
  return ::get_mempolicy(mode, nodes.data(), kMaxIds, nullptr, flags) == 0;
}

int set_policy(int mode, const IdSet& nodes) {
  // The kernel reads one bit fewer than it is told.
  return ::set_mempolicy(mode, nodes.words().data(), nodes.words().size() * kWordBits + 1) == 0 ? 0 : errno;
}

}  // namespace

Result<IdSet> cpu_mask_of(pid_t thread) {
  Mask mask{};
  bitmask cpus{kMaxIds, mask.data()};
  if (::numa_sched_getaffinity(thread, &cpus) < 0) return fail_errno("cannot read the CPU mask");
  return IdSet::from_words(mask);
}

std::optional<IdSet> allowed_nodes() {
  Mask mask{};
  if (get_policy(nullptr, mask, MPOL_F_MEMS_ALLOWED)) return IdSet::from_words(mask);
  // A container's seccomp filter may refuse the call.
  const IdSet nodes = IdSet::parse(collectors::status_field("self", "Mems_allowed_list")).value_or({});
  return nodes.empty() ? std::nullopt : std::optional{nodes};
}

Result<> bind_cpus(const IdSet& cpus, pid_t thread) {
  std::vector<IdSet::Word> words{cpus.words().begin(), cpus.words().end()};
  bitmask mask{words.size() * kWordBits, words.data()};
  if (::numa_sched_setaffinity(thread, &mask) < 0) return fail_errno("cannot bind to CPUs {}", cpus.ranges());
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
