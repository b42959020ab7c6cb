#include "agent/cores/bind/booking.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "collectors/numa_memory.hpp"

namespace nodeward::binding {
namespace {

using affinity::HostState;
using affinity::IdSet;

// Together they keep a launch within 2 s whatever other users do to the ledger.
constexpr Duration kTimeToLock = std::chrono::milliseconds{1500};
constexpr Duration kTimeToRead = std::chrono::milliseconds{1800};

// Inside a claim, only the other launches inside it compete.
bool competes(const Claim& claim, const Node& node) {
  return !node.enclosure || contains(claim.within, node.enclosure->chain.back());
}

void charge_memory(const Claim& claim, HostState& state) {
  for (const affinity::TaskPlan& task : claim.held_tasks()) {
    const std::vector<int> nodes = task.nodes.ids();
    for (const int id : nodes) {
      const auto known = state.available_mb.find(id);
      if (known == state.available_mb.end()) continue;
      known->second = std::max(0.0, known->second - static_cast<double>(claim.memory_mb_per_task) /
                                                        static_cast<double>(nodes.size()));
    }
  }
}

HostState state_when_alone(const Node& node, const Intent& intent) {
  HostState state = idle_state(node.machine);
  state.allowed_cpus = state.allowed_cpus & node.mask;
  state.allowed_nodes = state.allowed_nodes & allowed_nodes().value_or(state.allowed_nodes);
  state.between_jobs = intent.between_jobs;
  // cpubind may have left the outer job a mask wider than what it holds.
  if (node.enclosure) state.busy_cpus = node.mask - node.enclosure->part.held();
  return state;
}

const Claim* claim_of_same_job(const std::vector<Claim>& claims, const Intent& intent) {
  const auto found = std::ranges::find_if(claims, [&](const Claim& claim) {
    return !intent.launch.empty() && claim.launch == intent.launch && claim.owner == ::geteuid() &&
           claim.plan == intent.placed && claim.is_alive();
  });
  return found == claims.end() ? nullptr : &*found;
}

// For one rank.
Result<const Claim*> claim_to_join(const std::vector<Claim>& claims, const Node& node, const Intent& intent) {
  const Claim* restart = nullptr;
  for (const Claim& claim : claims) {
    const bool is_ours =
        claim.owner == ::geteuid() && claim.launch == intent.launch && *intent.rank < claim.plan.size() &&
        claim.within == (node.enclosure ? node.enclosure->chain : std::vector<std::string>{});
    // A rank that is already running belongs to another launch that looks like ours.
    if (!is_ours || claim.is_running(*intent.rank)) continue;
    const bool is_expected = !claim.has_started(*intent.rank);
    if (intent.placed ? claim.plan != *intent.placed : claim.mask != node.mask) {
      const bool is_surely_ours =
          is_expected && (claim.is_alive() || (intent.launcher && intent.launcher->id_is_unique));
      if (intent.placed || !is_surely_ours) continue;
      return bound_apart(intent, formatted("rank {} has CPUs {}, another had {}", *intent.rank,
                                           node.mask.ranges(), claim.mask.ranges()));
    }
    if (is_expected && claim.is_alive()) return &claim;
    // Nobody has kept these units for us, so they must still be free.
    const IdSet wanted = (is_expected ? union_of(claim.unstarted_tasks()) : claim.part(intent.rank)).held();
    const auto has_taken_them = [&](const Claim& other) {
      return &other != &claim && competes(other, node) && other.held_cpus().overlaps(wanted);
    };
    if (std::ranges::any_of(claims, has_taken_them)) continue;
    if (is_expected) return &claim;
    if (claim.is_alive()) restart = &claim;
  }
  return restart;
}

Result<affinity::Plan> plan_round(const std::vector<Claim>& claims, const Node& node, const Intent& intent,
                                  const affinity::Request& request) {
  auto made = plan(node.machine, request, host_state(node, claims, intent));
  if (made) return made;
  const bool may_pass = static_cast<bool>(plan(node.machine, request, state_when_alone(node, intent)));
  Error error{made.error().message, may_pass ? EAGAIN : 0};
  if (!intent.launcher) return error;
  // Would it have fitted, had the launcher left the mask alone?
  const Node unbound{node.machine, node.enclosure ? node.enclosure->part.cpus : node.machine.cpu_ids(),
                     node.enclosure};
  if (!plan(node.machine, request,
            may_pass ? host_state(unbound, claims, intent) : state_when_alone(unbound, intent)))
    return error;
  if (!may_pass && intent.tasks > 1) return bound_apart(intent, error.message);
  error.message += formatted("; if {} set that mask, {}", intent.launcher->name, intent.launcher->remedy);
  return error;
}

}  // namespace

HostState host_state(const Node& node, const std::vector<Claim>& claims, const Intent& intent) {
  HostState state = state_when_alone(node, intent);
  const bool needs_memory = intent.request && intent.request->memory_mb_per_task > 0;
  for (const Claim& claim : claims) {
    if (!competes(claim, node)) continue;
    state.busy_cpus |= claim.held_cpus();
    if (needs_memory) charge_memory(claim, state);
  }
  // The lesser of what is unreserved and what is unused: a job's memory must not count twice.
  for (auto& [id, mb] : state.available_mb) {
    const auto memory = needs_memory ? collectors::read_node_memory("", id) : std::nullopt;
    if (memory) mb = std::min(mb, memory->free_mb + memory->reclaimable_mb);
  }
  return state;
}

Result<Booking> book(const Ledger& ledger, Node node, const Intent& intent, std::string_view command) {
  const TimePoint start = Clock::now();
  const Witness witness;
  const Fd lock = NW_TRY(ledger.lock(start + kTimeToLock));
  const std::vector<Claim> claims = NW_TRY(ledger.read(witness, start + kTimeToRead, true));
  if (!node.enclosure) node.enclosure = enclosure_by_ancestry(claims, witness, node.mask);
  const bool is_nested = node.enclosure.has_value();

  if (const Claim* claim =
          intent.rank ? NW_TRY(claim_to_join(claims, node, intent)) : claim_of_same_job(claims, intent)) {
    NW_TRY(ledger.join(claim->name, {intent.rank, witness.enlist()}));
    return Booking{claim->name, claim->plan, is_nested};
  }
  Claim claim{.boot_id = ledger.boot_id(),
              .launch = intent.launch,
              .command = std::string{base_name(command).substr(0, 64)},
              .mask = node.mask};
  if (node.enclosure) claim.within = node.enclosure->chain;
  if (intent.placed) claim.plan = *intent.placed;
  if (intent.request) {
    claim.plan = NW_TRY(plan_round(claims, node, intent, *intent.request));
    claim.memory_mb_per_task = static_cast<std::uint64_t>(std::min(intent.request->memory_mb_per_task, 1e15));
  }
  claim.holders.push_back(
      {intent.rank, intent.holder ? NW_TRY(witness.identify(*intent.holder)) : witness.enlist()});
  return Booking{NW_TRY(ledger.add(claim)), std::move(claim.plan), is_nested};
}

}  // namespace nodeward::binding
