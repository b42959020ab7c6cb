#include "agent/cores/bind/claim_cores.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/ledger_view.hpp"
#include "collectors/numa_memory.hpp"

namespace nodeward::bind {
namespace {

using planner::HostState;

// Inside a claim, only the other launches inside it compete.
bool competes(const Claim& claim, const LocalNode& node) {
  return !node.outer_claim || contains(claim.within, node.outer_claim->chain.back());
}

HostState state_when_alone(const LocalNode& node, const BindRequest& bind_request) {
  HostState state = idle_state(node.machine);
  state.allowed_cpus = state.allowed_cpus & node.mask;
  state.allowed_nodes = state.allowed_nodes & allowed_nodes().value_or(state.allowed_nodes);
  state.between_jobs = bind_request.between_jobs;
  // cpubind may have left the outer job a mask wider than what it holds.
  if (node.outer_claim) state.busy_cpus = node.mask - node.outer_claim->part.held();
  return state;
}

const Claim* claim_of_same_job(const std::vector<Claim>& claims, const BindRequest& bind_request) {
  const auto found = std::ranges::find_if(claims, [&](const Claim& claim) {
    return !bind_request.launch.empty() && claim.launch == bind_request.launch &&
           claim.owner == ::geteuid() && claim.plan == bind_request.placed && claim.is_alive();
  });
  return found == claims.end() ? nullptr : &*found;
}

// The claims of launches that look like ours, the oldest first.
std::vector<const Claim*> claims_alike(const std::vector<Claim>& claims, const BindRequest& bind_request) {
  std::vector<const Claim*> alike;
  for (const Claim& claim : claims) {
    if (claim.launch == bind_request.launch && *bind_request.rank < claim.plan.size())
      alike.push_back(&claim);
  }
  std::ranges::sort(alike, {}, &Claim::age_order);
  return alike;
}

// For one rank.
Result<const Claim*> claim_to_join(const std::vector<Claim>& claims, const LocalNode& node,
                                   const BindRequest& bind_request) {
  const Claim* restart = nullptr;
  const std::vector<std::string> chain =
      node.outer_claim ? node.outer_claim->chain : std::vector<std::string>{};
  for (const Claim* const each : claims_alike(claims, bind_request)) {
    const Claim& claim = *each;
    const bool is_ours = claim.owner == ::geteuid() && claim.within == chain;
    // A rank that is already running belongs to another launch that looks like ours.
    if (!is_ours || claim.is_running(*bind_request.rank)) continue;
    const bool is_expected = !claim.has_started(*bind_request.rank);
    if (bind_request.placed ? claim.plan != *bind_request.placed : claim.mask != node.mask) {
      const bool is_surely_ours =
          is_expected && (claim.is_alive() || (bind_request.launcher && bind_request.launcher->id_is_unique));
      if (bind_request.placed || !is_surely_ours) continue;
      return bound_apart(bind_request, formatted("rank {} has CPUs {}, another had {}", *bind_request.rank,
                                                 node.mask.ranges(), claim.mask.ranges()));
    }
    if (is_expected && claim.is_alive()) return &claim;
    // These units were not kept for this rank, so they must be checked to be still free.
    const IdSet wanted =
        (is_expected ? union_of(claim.unstarted_tasks()) : claim.part(bind_request.rank)).held();
    const auto has_taken_them = [&](const Claim& other) {
      return &other != &claim && competes(other, node) && other.held_cpus().overlaps(wanted);
    };
    if (std::ranges::any_of(claims, has_taken_them)) continue;
    if (is_expected) return &claim;
    if (claim.is_alive()) restart = &claim;
  }
  return restart;
}

Result<planner::Plan> plan_round(const std::vector<Claim>& claims, const LocalNode& node,
                                 const BindRequest& bind_request) {
  auto made = bind_request.plan(node.machine, host_state(node, claims, bind_request));
  if (made) return made;
  const bool may_pass =
      static_cast<bool>(bind_request.plan(node.machine, state_when_alone(node, bind_request)));
  Error error{made.error().message, may_pass ? EAGAIN : 0};
  if (!bind_request.launcher) return error;
  // Would it have fitted, had the launcher left the mask alone?
  const LocalNode unbound{node.machine,
                          node.outer_claim ? node.outer_claim->part.cpus : node.machine.cpu_ids(),
                          node.outer_claim};
  if (!bind_request.plan(node.machine, may_pass ? host_state(unbound, claims, bind_request)
                                                : state_when_alone(unbound, bind_request)))
    return error;
  if (!may_pass && bind_request.tasks > 1) return bound_apart(bind_request, error.message);
  error.message +=
      formatted("; if {} set that mask, {}", bind_request.launcher->name, bind_request.launcher->remedy);
  return error;
}

Result<ClaimedCores> claim_among(const std::vector<Claim>& claims, const Ledger& ledger,
                                 const LivenessProbe& probe, const LocalNode& node,
                                 const BindRequest& bind_request, std::string_view command) {
  const bool is_nested = node.outer_claim.has_value();

  if (const Claim* claim = bind_request.rank ? NW_TRY(claim_to_join(claims, node, bind_request))
                                             : claim_of_same_job(claims, bind_request)) {
    NW_TRY(ledger.join(claim->name, {bind_request.rank, probe.identify_self()}));
    return ClaimedCores{claim->name, claim->plan, is_nested};
  }
  Claim claim{.boot_id = ledger.boot_id(),
              .launch = bind_request.launch,
              .command = std::string{base_name(command).substr(0, 64)},
              .mask = node.mask};
  if (node.outer_claim) claim.within = node.outer_claim->chain;
  if (bind_request.placed) claim.plan = *bind_request.placed;
  if (bind_request.request) {
    claim.plan = NW_TRY(plan_round(claims, node, bind_request));
    claim.memory_mb_per_task =
        static_cast<std::uint64_t>(std::min(bind_request.request->memory_mb_per_task, 1e15));
  }
  claim.holders.push_back({bind_request.rank, bind_request.holder
                                                  ? NW_TRY(probe.identify(*bind_request.holder))
                                                  : probe.identify_self()});
  return ClaimedCores{NW_TRY(ledger.add(claim)), std::move(claim.plan), is_nested};
}

}  // namespace

HostState host_state(const LocalNode& node, const std::vector<Claim>& claims,
                     const BindRequest& bind_request) {
  HostState state = state_when_alone(node, bind_request);
  const bool needs_memory = bind_request.request && bind_request.request->memory_mb_per_task > 0;
  for (const Claim& claim : claims) {
    if (!competes(claim, node)) continue;
    state.busy_cpus |= claim.held_cpus();
    for (const planner::TaskPlan& task : needs_memory ? claim.held_tasks() : planner::Plan{})
      charge_memory(task, static_cast<double>(claim.memory_mb_per_task), state);
  }
  // The lesser of what is unreserved and what is unused: a job's memory must not count twice.
  for (auto& [id, mb] : state.available_mb) {
    const auto memory = needs_memory ? collectors::read_node_memory("", id) : std::nullopt;
    if (memory) mb = std::min(mb, memory->free_mb + memory->reclaimable_mb);
  }
  return state;
}

Result<ClaimedCores> claim_cores(const Ledger& ledger, LocalNode node, const BindRequest& bind_request,
                                 std::string_view command) {
  const TimePoint start = Clock::now();
  const LivenessProbe probe;
  LedgerView view{ledger, probe};
  NW_TRY(view.read_all());
  if (!node.outer_claim) node.outer_claim = outer_claim_by_ancestry(view.claims(), probe, node.mask);
  const Fd lock = NW_TRY(ledger.lock(start));
  NW_TRY(view.update_under_lock(bind_request.launch));
  Result<ClaimedCores> claimed = claim_among(view.claims(), ledger, probe, node, bind_request, command);
  if (claimed || claimed.error().code != EAGAIN || !view.has_new_claims()) return claimed;
  // The node seems full, but some of the old claims may have ended before the new ones were made.
  const LivenessProbe fresh_probe;
  LedgerView fresh{ledger, fresh_probe};
  NW_TRY(fresh.read_all());
  return claim_among(fresh.claims(), ledger, probe, node, bind_request, command);
}

}  // namespace nodeward::bind
