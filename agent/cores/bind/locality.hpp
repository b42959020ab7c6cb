// --near and --hbm: what they ask for, the plan that follows, and what each task is told. Pure, except for
// find().
#pragma once

#include "agent/base/warn.hpp"
#include "agent/cores/bind/claim.hpp"
#include "agent/cores/bind/job_gpus.hpp"
#include "agent/cores/planner/fast_memory.hpp"
#include "agent/cores/planner/near.hpp"

namespace nodeward::bind {

struct LocalityOptions {
  DeviceKinds near;
  bool is_strict = false;
  bool shows_own_gpus = false;
  std::optional<planner::FastMemory> fast_memory;
  std::vector<std::string> nic_patterns;  // the cards that count; empty: we choose

  [[nodiscard]] bool wants_devices() const { return near.gpus || near.nics; }
  // `near` is such as "gpu,nic:strict", and `hbm` is "prefer" or "only". Either may be empty.
  static Result<LocalityOptions> parse(std::string_view near, std::string_view hbm, bool shows_own_gpus);
};

// The devices of one task, or of all tasks together.
struct TaskDevices {
  planner::Devices gpus;
  std::vector<std::size_t> gpu_indices;  // as the job counts them
  planner::Devices nics;
};

class Locality {
 public:
  Locality() = default;
  // For the machine that we run on, it asks the drivers first. Under `strict`, any doubt is an error.
  static Result<Locality> find(const LocalityOptions& options, planner::Machine& machine,
                               bool is_this_machine, const Environment& environment, const Warn& warn);

  // Whether there are devices to be near.
  [[nodiscard]] bool steers() const { return !leading().empty(); }

  // With `sizes_tasks`, the tasks divide the free cores beside their devices, up to the count in the request.
  [[nodiscard]] Result<planner::Plan> plan(const planner::Machine& machine, planner::Request request,
                                           planner::HostState state, bool sizes_tasks) const;
  // For cores that the scheduler has fixed. Only their memory may change.
  [[nodiscard]] Result<planner::Plan> adopt(const planner::Machine& machine, planner::Plan placed,
                                            const IdSet& allowed_nodes);

  // By rank.
  [[nodiscard]] std::vector<TaskDevices> devices_for(const planner::Machine& machine,
                                                     const planner::Plan& plan) const;
  // Warns of what the rank, or any rank, has not got. Under `strict` that is an error.
  [[nodiscard]] Result<> check(const planner::Machine& machine, const planner::Plan& plan, Rank rank,
                               resreq::Level unit, const Warn& warn) const;
  void tell(Environment& environment, const planner::Machine& machine, const planner::Plan& plan,
            Rank rank) const;

 private:
  // The devices that the cores follow.
  [[nodiscard]] const planner::Devices& leading() const { return job_.gpus.empty() ? nics_ : job_.gpus; }
  [[nodiscard]] planner::DeviceChoice choice_for(const planner::Machine& machine,
                                                 const planner::Plan& plan) const;
  [[nodiscard]] std::string distance_text(const planner::Plan& plan, const planner::DeviceChoice& choice,
                                          std::size_t rank) const;

  LocalityOptions options_;
  JobGpus job_;
  planner::Devices nics_;
  bool are_cores_fixed_ = false;
};

// A network card's name, or else its PCI address.
std::string device_name(const planner::Device& device);

}  // namespace nodeward::bind
