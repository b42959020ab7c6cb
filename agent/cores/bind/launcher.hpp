// Which task of which launch this process is, from the variables that launchers set.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/environment.hpp"
#include "agent/base/result.hpp"
#include "agent/cores/planner/planner.hpp"

namespace nodeward::bind {

struct Launcher {
  std::string_view name;
  std::string_view remedy;  // how to stop it from binding the ranks itself
  std::size_t rank = 0;     // on this host
  int tasks = 1;            // on this host
  std::string id;           // the same for all ranks of one launch
  bool id_is_unique = false;
};

struct Ancestor {
  std::string id;
  Environment environment;
};

// Launchers nest, so the innermost is chosen. `ancestors` (parent first) is called only where the variables
// alone cannot tell.
Result<std::optional<Launcher>> detect_launcher(const Environment& environment,
                                                const std::function<std::vector<Ancestor>()>& ancestors);

std::vector<Ancestor> ancestors_of_this_process();

// Each rank's cores, where the launcher has bound the ranks apart and says how. Only Slurm does. `mask` is
// our own.
std::optional<planner::Plan> masks_from_launcher(const Launcher& launcher, const Environment& environment,
                                                 const IdSet& mask);

// Hydra gives every rank the variables of the job's first host. This takes those that differ between hosts
// from Hydra's proxy, which our dispatcher started on this one.
void restore_variables_of_this_host(Environment& environment,
                                    const std::function<std::vector<Ancestor>()>& ancestors);

}  // namespace nodeward::bind
