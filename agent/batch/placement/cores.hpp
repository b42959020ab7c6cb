// affinity[] and GPUs on one host, where each slot is a task: thin calls of the planner.
#pragma once

#include "agent/batch/placement/usage.hpp"

namespace nodeward::placement {

// For a request with affinity[], on hosts that have cores.
class CoreFitter {
 public:
  CoreFitter(const Request& request, const ResourceUse& usage);

  // False where one amount of local memory, or of GPUs, is divided among the tasks: two may fit where one
  // does not.
  [[nodiscard]] bool fewer_always_fit() const;
  // The largest multiple of `step`, up to `tasks`, that fits.
  [[nodiscard]] int max_tasks(const Host& host, int tasks, int step) const;
  [[nodiscard]] bool fits(const Host& host, int tasks) const;
  // Fills in the share's tasks and GPUs. It keeps off the claimed cores if that can be done.
  [[nodiscard]] Result<HostShare> plan(const Host& host, HostShare share) const;

 private:
  [[nodiscard]] planner::Request request_for(int tasks) const;
  [[nodiscard]] bool needs_near_cores() const;
  [[nodiscard]] Result<HostShare> plan_in(const Host& host, HostShare share,
                                          const planner::HostState& state) const;

  const Request& request_;
  const ResourceUse& usage_;
  const ResourceUse::Need* memory_ = nullptr;
};

// Every run of `count` neighbours among the host's free GPUs. Those that lie closest together come first.
std::vector<std::vector<std::size_t>> gpu_choices(const Host& host, std::size_t count);

}  // namespace nodeward::placement
