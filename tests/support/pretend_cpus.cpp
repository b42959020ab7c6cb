// Linked into a copy of nodeward-bind, so that it can bind on a machine that is larger than this one. The
// mask holds $PRETEND_CPUS CPUs, and any part of it may be chosen. The real calls are still made, for their
// cost. With $PRETEND_HURRY it raises SIGWINCH, for a tracer to count, where it would pause.
#include <numa.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "agent/base/id_set.hpp"

namespace {

std::vector<unsigned long>& pretended_mask() {
  static std::vector<unsigned long> mask = [] {
    const char* const count = std::getenv("PRETEND_CPUS");
    const auto all =
        nodeward::IdSet::parse("0-" + std::to_string(std::stoi(count != nullptr ? count : "1") - 1));
    return std::vector<unsigned long>{all->words().begin(), all->words().end()};
  }();
  return mask;
}

std::span<unsigned long> words_of(bitmask* mask) { return {mask->maskp, mask->size / (8 * sizeof(long))}; }

unsigned long first_real_cpu = 1;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-*): the linker's names
extern "C" int __real_numa_sched_getaffinity(pid_t pid, bitmask* mask);
extern "C" int __real_numa_sched_setaffinity(pid_t pid, bitmask* mask);
extern "C" int __real_nanosleep(const timespec* time, timespec* left);

extern "C" int __wrap_nanosleep(const timespec* time, timespec* left) {
  return std::getenv("PRETEND_HURRY") != nullptr ? std::raise(SIGWINCH) : __real_nanosleep(time, left);
}

extern "C" int __wrap_numa_sched_getaffinity(pid_t pid, bitmask* mask) {
  const int status = __real_numa_sched_getaffinity(pid, mask);
  // libnuma asks too as it starts, with a mask of its own size.
  if (mask->size != nodeward::kMaxIds) return status;
  first_real_cpu = 1UL << (std::countr_zero(*mask->maskp) % 64);
  std::ranges::fill(words_of(mask), 0);
  std::ranges::copy(pretended_mask(), mask->maskp);
  return status;
}

extern "C" int __wrap_numa_sched_setaffinity(pid_t pid, bitmask* mask) {
  pretended_mask().assign(words_of(mask).begin(), words_of(mask).end());
  bitmask real{8 * sizeof first_real_cpu, &first_real_cpu};
  __real_numa_sched_setaffinity(pid, &real);
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-*)
