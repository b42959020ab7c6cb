// affinity[] on one host, where each slot is a task: thin calls of the planner.
#pragma once

#include "agent/batch/placement/usage.hpp"

namespace nodeward::placement {

// For a request with affinity[], on hosts that have cores.
class CoreFitter {
 public:
  CoreFitter(const Request& request, const ResourceUse& usage);

  // False where one amount of local memory is divided among the tasks: two may fit where one does not.
  [[nodiscard]] bool fewer_always_fit() const;
  // The largest multiple of `step`, up to `tasks`, that fits.
  [[nodiscard]] int max_tasks(const Cores& cores, int tasks, int step) const;
  [[nodiscard]] bool fits(const Cores& cores, int tasks) const;
  // Keeps off the claimed cores if that can be done.
  [[nodiscard]] Result<planner::Plan> plan(const Cores& cores, int tasks) const;

 private:
  [[nodiscard]] planner::Request request_for(int tasks) const;

  const Request& request_;
  const ResourceUse::Need* memory_ = nullptr;
};

}  // namespace nodeward::placement
