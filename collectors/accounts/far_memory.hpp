// How much of a job's memory lies on NUMA nodes on which its threads do not run.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "agent/base/id_set.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::accounts {

using PagesByNode = std::map<int, double>;

// From a process's numa_maps, or a cgroup's memory.numa_stat. Only private memory counts, and not what the
// job has asked to have interleaved. The unit is the file's own. Pure.
PagesByNode parse_private_pages(std::string_view text);

class FarMemory {
 public:
  explicit FarMemory(std::string root);

  [[nodiscard]] bool has_several_nodes() const { return cpus_of_nodes_.size() > 1; }
  // In percent. Empty if it cannot be seen, or only at too high a price.
  [[nodiscard]] std::optional<double> measure(std::span<const jobs::Process* const> processes,
                                              const IdSet& cpus_in_use) const;

 private:
  [[nodiscard]] std::string read_pages(const jobs::Process& largest) const;

  std::string root_;
  std::map<int, IdSet> cpus_of_nodes_;  // without the nodes that have no CPU, such as those of fast memory
};

}  // namespace nodeward::accounts
