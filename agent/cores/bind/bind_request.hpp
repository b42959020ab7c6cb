// What one run of the wrapper is to bind, from its options and from what the scheduler and launcher left.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/warn.hpp"
#include "agent/cores/bind/launcher.hpp"
#include "agent/cores/bind/locality.hpp"
#include "agent/cores/bind/outer_claim.hpp"

namespace nodeward::bind {

struct BindOptions {
  std::vector<std::string> requirements;
  std::optional<int> tasks;
  Rank rank;
  std::optional<resreq::Distribution> between_jobs;
  bool spawns = false;
  bool pins_threads = false;
  std::optional<std::string> near;  // these two, as written
  std::optional<std::string> hbm;
  bool shows_own_gpus = false;
  std::optional<pid_t> job_shell;  // the claim is for this process, which is a whole job and never a rank
};

struct LaunchContext {
  const Environment& environment;
  std::string host;
  std::optional<IdSet> mask;  // empty: planning for another machine
  std::optional<OuterClaim> outer_claim;
  const Warn& warn;
};

struct BindRequest {
  // At most one of the next two is set. With neither, the command just runs.
  std::optional<planner::Plan> placed;  // by the scheduler
  std::optional<planner::Request> request;

  std::string source;  // where that came from, for people
  resreq::Distribution between_jobs = resreq::Distribution::any;
  int tasks = 1;
  Rank rank;
  std::optional<Launcher> launcher;  // whose rank this is
  std::string launcher_seen;         // the value for kLauncherVariable
  std::string launch;                // for Claim::launch
  std::optional<pid_t> holder;       // empty: the caller holds the claim
  LocalityOptions locality_options;
  Locality locality;         // empty until find_locality()
  bool sizes_tasks = false;  // no affinity[] was given, so the tasks divide the cores beside their devices

  [[nodiscard]] bool binds() const { return placed || request; }
  [[nodiscard]] resreq::Level unit() const { return request ? request->affinity.unit : resreq::Level::core; }
  // For one that has a `request`.
  [[nodiscard]] Result<planner::Plan> plan(const planner::Machine& machine,
                                           const planner::HostState& state) const;
};

Result<BindRequest> make_bind_request(const BindOptions& choices, const LaunchContext& context);

// Completes the request, once the machine is known. With no device to be near, it may then bind nothing.
Result<> find_locality(BindRequest& bind_request, planner::Machine& machine, bool is_this_machine,
                       const Environment& environment, const Warn& warn);

// For ranks that cannot share one plan, because their masks differ.
Error bound_apart(const BindRequest& bind_request, std::string_view evidence);

}  // namespace nodeward::bind
