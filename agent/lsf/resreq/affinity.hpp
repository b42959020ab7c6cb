// The affinity[] section: the processor units and the memory that each task gets.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::resreq {

// Smallest first, except that sockets and NUMA nodes nest either way round, by machine.
enum class Level { thread, core, socket, numa };
enum class MemoryPolicy { none, localonly, localprefer, interleave };
enum class Distribution { any, pack, balance };

struct Exclusive {
  Level level = Level::core;
  bool in_task = false;   // a task's groups lie in different ones
  bool in_job = false;    // no two tasks share one
  bool all_jobs = false;  // any that the job touches is closed to other jobs
  bool operator==(const Exclusive&) const = default;
};

// Each task gets `groups` groups of `units_per_group` units: core(N)*COUNT.
struct Affinity {
  Level unit = Level::core;
  int units_per_group = 1;
  int groups = 1;
  std::optional<Level> same;
  std::optional<Exclusive> exclusive;
  std::optional<Level> cpubind;
  MemoryPolicy membind = MemoryPolicy::none;
  Distribution distribute = Distribution::any;
  std::optional<Level> pack_into_one;  // pack(LEVEL=1)
  bool operator==(const Affinity&) const = default;
};

Result<Affinity> parse_affinity(Scanner& scanner);

std::string to_string(const Affinity& affinity);
std::string to_string(const Exclusive& exclusive);
std::string_view to_string(Level level);
std::string_view to_string(MemoryPolicy policy);

std::optional<MemoryPolicy> parse_memory_policy(std::string_view name);
// For JOB_DISTRIBUTE_ON_HOST, which takes the same three words.
Result<Distribution> parse_distribution(std::string_view name);

}  // namespace nodeward::resreq
