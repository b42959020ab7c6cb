#include "agent/cores/bind/claim_cores.hpp"

#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "collectors/numa_memory.hpp"

namespace nodeward::bind {
namespace {

using planner::HostState;
using Entry = LedgerView::Entry;

constexpr int kMostAttempts = 100;
// A launch that asks, and is neither running nor stopped, is probably in a short wait inside the kernel.
// These attempts take about 50 ms in all, and are made only where the other choice is to do without those
// cores.
constexpr int kAttemptsBesideAStillLaunch = 7;

// Inside a claim, only the same user's other launches inside it compete.
bool competes(const Claim& claim, const LocalNode& node) {
  return !node.outer_claim ||
         (claim.owner == node.outer_claim->owner && contains(claim.within, node.outer_claim->chain.back()));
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

// A random time that grows with each attempt. Its unit is what an attempt has cost, because that is about
// how long two launches must be apart.
void pause_after(int attempts) {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  const Duration each =
      (std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec}) / attempts;
  const Duration longest = std::min<Duration>(each * (1 << std::min(attempts, 10)), std::chrono::seconds{4});
  const timespec pause = to_timespec(longest * static_cast<int>(random_number() % 1024) / 1024);
  ::nanosleep(&pause, nullptr);
}

class Claimant {
 public:
  Claimant(const Ledger& ledger, LocalNode& node, const BindRequest& bind_request)
      : ledger_(ledger), node_(node), request_(bind_request), view_(ledger, probe_) {}

  Result<ClaimedCores> claim(std::string_view command) {
    me_ = {.rank = request_.rank,
           .identity = request_.holder ? NW_TRY(probe_.identify(*request_.holder)) : probe_.identify_self(),
           .is_asking = true};
    for (int attempts = 1; attempts <= kMostAttempts; ++attempts) {
      if (std::optional<ClaimedCores> claimed = NW_TRY(attempt(command))) {
        if (request_.holder) keep_semaphore_raised_for(me_.identity);
        return std::move(*claimed);
      }
      pause_after(attempts);
    }
    return Error{formatted("other launches keep changing the ledger {}", printable(ledger_.path())), EAGAIN};
  }

  Result<> hold_part(const std::string& claim) {
    me_ = {.rank = request_.rank, .identity = probe_.identify_self(), .is_asking = true};
    Entry* const entry = view_.find_own(claim);
    if (entry != nullptr && NW_TRY(join(*entry))) return Ok{};
    return fail("the claim {} has ended", claim);
  }

 private:
  // Empty: try again.
  Result<std::optional<ClaimedCores>> attempt(std::string_view command) {
    refused_.clear();
    while (Entry* const entry = NW_TRY(find_claim_to_join())) {
      const std::string name = entry->claim.name;
      if (NW_TRY(join(*entry))) return cores_of(std::move(view_.find_own(name)->claim));
      if (!contains(refused_, name)) return std::optional<ClaimedCores>{};
    }
    Claim claim{.name = claim_name(random_number(), request_.launch),
                .owner = probe_.user(),
                .boot_id = ledger_.boot_id(),
                .launch = request_.launch,
                .command = std::string{base_name(command).substr(0, 64)},
                .mask = node_.mask,
                .within = chain(),
                .plan = request_.placed.value_or(planner::Plan{}),
                .holders = {me_}};
    if (request_.request) {
      Result<planner::Plan> plan = plan_round_the_others();
      if (!plan && plan.error().code == EAGAIN &&
          (is_worth_another_attempt() || claim_to_join().value_or(nullptr) != nullptr))
        return std::optional<ClaimedCores>{};
      claim.plan = NW_TRY(std::move(plan));
      claim.memory_mb_per_task =
          static_cast<std::uint64_t>(std::min(request_.request->memory_mb_per_task, 1e15));
    }
    const bool is_granted = NW_TRY(answer(NW_TRY(ledger_.add(claim)), [&] { return has_no_rival(claim); }));
    if (!is_granted) {
      if (Entry* const own = view_.find_own(claim.name)) view_.remove_if_ended(*own);
      return std::optional<ClaimedCores>{};
    }
    view_.tidy();
    return cores_of(std::move(claim));
  }

  [[nodiscard]] std::optional<ClaimedCores> cores_of(Claim claim) const {
    return ClaimedCores{std::move(claim.name), std::move(claim.plan), node_.outer_claim.has_value()};
  }

  [[nodiscard]] std::vector<std::string> chain() const {
    return node_.outer_claim ? node_.outer_claim->chain : std::vector<std::string>{};
  }

  static Result<bool> answer(const HolderLine& line, const std::function<Result<bool>()>& decide) {
    Result<bool> is_granted = decide();
    if (is_granted && *is_granted) {
      if (const Result<> written = line.grant(); !written) is_granted = written.error();
    }
    if (!is_granted || !*is_granted) line.withdraw();
    return is_granted;
  }

  Result<Entry*> find_claim_to_join() {
    if (!has_read_all_ && !request_.launch.empty()) {
      // Most ranks find their claim by its name, and read no other.
      NW_TRY(view_.refresh(request_.launch));
      if (Entry* const entry = claim_to_join().value_or(nullptr)) return entry;
    }
    // Much may have happened while many claims were read, and a plan should be made from a fresh list.
    constexpr std::size_t kFewClaims = 8;
    for (int round = 0; round < 4 && NW_TRY(view_.refresh()) > kFewClaims; ++round) {
      if (request_.request && claims_alike().empty()) NW_TRY(host_state(node_, view_, request_));
    }
    if (!std::exchange(has_read_all_, true) && !node_.outer_claim)
      node_.outer_claim = outer_claim_by_ancestry(view_, probe_, node_.mask);
    return claim_to_join();
  }

  // The claims of launches that look like ours: those that were granted first, and of them the oldest.
  std::vector<Entry*> claims_alike() {
    std::vector<Entry*> alike = request_.launch.empty() ? std::vector<Entry*>{} : view_.entries();
    std::erase_if(alike, [&](const Entry* entry) {
      const Claim& claim = entry->claim;
      return claim.launch != request_.launch || claim.owner != probe_.user() || claim.within != chain() ||
             claim.holders.empty() || claim.holders.size() > kMaxHolders / 2 ||
             request_.rank >= claim.plan.size() || (request_.placed && claim.plan != *request_.placed) ||
             contains(refused_, claim.name);
    });
    std::ranges::sort(alike, {}, [](const Entry* entry) {
      return std::pair{!entry->claim.was_granted(), entry->claim.age_order()};
    });
    return alike;
  }

  // Whether the claim has a part for the caller that nobody has had yet.
  bool expects_me(Entry& entry) {
    if (!request_.rank) return view_.is_alive(entry);
    // A rank that is already running belongs to another launch that looks like ours.
    return !entry.claim.has_started(*request_.rank) && !view_.is_running(entry, *request_.rank) &&
           (entry.awaits_ranks() || view_.is_alive(entry));
  }

  Result<Entry*> claim_to_join() {
    Entry* restart = nullptr;
    for (Entry* const entry : claims_alike()) {
      const bool fits = request_.placed || entry->claim.mask == node_.mask;
      if (!expects_me(*entry)) {
        if (fits && request_.rank && !view_.is_running(*entry, *request_.rank) && view_.is_alive(*entry))
          restart = entry;
      } else if (fits) {
        return entry;
      } else if ((request_.launcher && request_.launcher->id_is_unique) || view_.is_alive(*entry)) {
        return bound_apart(request_,
                           formatted("rank {} has CPUs {}, another had {}", request_.rank.value_or(0),
                                     node_.mask.ranges(), entry->claim.mask.ranges()));
      }
    }
    return restart;
  }

  // After a refusal that another attempt would meet too, the claim is in `refused_`.
  Result<bool> join(Entry& entry) {
    const std::string name = entry.claim.name;
    const Result<HolderLine> line = HolderLine::append(*entry.directory, name, me_);
    if (!line) {
      if (line.error().code != ENOENT && !is_lack_of_space(line.error())) return line.error();
      refused_.push_back(name);
      return false;
    }
    const bool is_granted = NW_TRY(answer(*line, [&]() -> Result<bool> {
      if (!line->follows(entry.size)) {
        NW_TRY(view_.read_again(entry));
        // The claim may have been closed. Of two that ask for one rank, the earlier line wins.
        std::vector<Holder>& holders = entry.claim.holders;
        const auto mine = std::ranges::find(holders, me_);
        if (mine == holders.end()) return false;
        holders.erase(mine, holders.end());
        if (me_.rank && view_.has_live(entry, [&](const Holder& other) { return other.rank == me_.rank; }))
          return false;
      }
      return may_have_part(entry);
    }));
    if (Entry* const left = is_granted ? nullptr : view_.find_own(name)) NW_TRY(view_.read_again(*left));
    return is_granted;
  }

  // While a granted holder lives, nobody else can be granted its part or those of the unstarted ranks.
  Result<bool> may_have_part(Entry& entry) {
    const Claim& claim = entry.claim;
    // A line that was read while it asked may have been granted since, so it counts too.
    const bool is_unstarted = me_.rank && std::ranges::none_of(claim.holders, [&](const Holder& other) {
                                return other.has(*me_.rank);
                              });
    const auto keeps_my_part = [&](const Holder& other) {
      return !other.is_asking && (is_unstarted || !other.rank);
    };
    // Trying only the newest keeps the cost the same for every rank, even if all the others have ended.
    bool has_tried_one = false;
    if (view_.has_live(entry, [&](const Holder& other) {
          return keeps_my_part(other) && !std::exchange(has_tried_one, true);
        }))
      return true;
    const std::string name = claim.name;
    if (NW_TRY(has_no_rival(claim))) return view_.find_own(name) != nullptr;
    Entry* const still_there = view_.find_own(name);
    if (still_there != nullptr && view_.has_live(*still_there, keeps_my_part)) return true;
    if (!is_worth_another_attempt()) refused_.push_back(name);
    return false;
  }

  // Asked after the caller's line is in `claim`. It notes the rivals.
  Result<bool> has_no_rival(const Claim& claim) {
    const std::string name = claim.name;
    const bool is_new = !claim.was_granted();
    // The scheduler's placement is never refused.
    const IdSet wanted = request_.placed ? IdSet{} : claim.cpus_to_check(me_.rank);
    NW_TRY(view_.refresh("", name));
    rivals_.clear();
    for (Entry* const other : view_.entries()) {
      if (other->claim.name == name || !other->extent.overlaps(wanted) || !competes(other->claim, node_))
        continue;
      NW_TRY(view_.judge(*other));
      if (other->claim.held_cpus().overlaps(wanted)) rivals_.push_back(other->claim);
    }
    if (!rivals_.empty()) return false;
    // Ranks that start together may each have made a plan. Only one of the plans must stand.
    for (Entry* const other : is_new ? claims_alike() : std::vector<Entry*>{}) {
      if (other->claim.name == name) continue;
      NW_TRY(view_.judge(*other));
      if (!other->claim.is_alive() || !expects_me(*other)) continue;
      rivals_ = {other->claim};
      if (other->claim.was_granted() || is_worth_another_attempt()) return false;
    }
    return true;
  }

  // Whether a rival only asks, and will soon have its answer.
  bool is_worth_another_attempt() {
    bool is_worth_it = false;
    for (const Claim& rival : rivals_) {
      for (const Holder& holder : rival.holders) {
        using enum LivenessProbe::Activity;
        const auto activity =
            holder.is_alive && holder.is_asking ? probe_.activity_of(holder.identity) : stopped;
        if (activity == stopped) continue;
        int& times = times_seen_still_[{rival.name, holder.identity.pid}];
        times = activity == runnable ? 0 : times + 1;
        is_worth_it |= times <= kAttemptsBesideAStillLaunch;
      }
    }
    return is_worth_it;
  }

  Result<planner::Plan> plan_round_the_others() {
    Result<planner::Plan> plan = request_.plan(node_.machine, NW_TRY(host_state(node_, view_, request_)));
    if (plan) return plan;
    // The node seems full, but some holders may have ended since they were judged.
    rivals_.clear();
    for (Entry* const entry : view_.entries()) {
      if (!competes(entry->claim, node_)) continue;
      const bool was_asking = entry->claim.is_asking();
      NW_TRY(view_.judge(*entry));
      if (was_asking) rivals_.push_back(entry->claim);
    }
    plan = request_.plan(node_.machine, NW_TRY(host_state(node_, view_, request_)));
    return plan ? plan : explain(plan.error().message);
  }

  Error explain(const std::string& refusal) {
    const auto fits = [&](const Result<HostState>& state) {
      return state && request_.plan(node_.machine, *state);
    };
    const bool may_pass = fits(state_when_alone(node_, request_));
    Error error{refusal, may_pass ? EAGAIN : 0};
    if (!request_.launcher) return error;
    // Would it have fitted, had the launcher left the mask alone?
    const LocalNode unbound{node_.machine,
                            node_.outer_claim ? node_.outer_claim->part.cpus : node_.machine.cpu_ids(),
                            node_.outer_claim};
    if (!fits(may_pass ? host_state(unbound, view_, request_) : state_when_alone(unbound, request_)))
      return error;
    if (!may_pass && request_.tasks > 1) return bound_apart(request_, refusal);
    error.message +=
        formatted("; if {} set that mask, {}", request_.launcher->name, request_.launcher->remedy);
    return error;
  }

  const Ledger& ledger_;
  LocalNode& node_;
  const BindRequest& request_;
  LivenessProbe probe_;
  LedgerView view_;
  Holder me_;
  bool has_read_all_ = false;
  std::vector<std::string> refused_;
  std::vector<Claim> rivals_;
  std::map<std::pair<std::string, pid_t>, int> times_seen_still_;
};

}  // namespace

Result<HostState> host_state(const LocalNode& node, LedgerView& view, const BindRequest& bind_request) {
  HostState state = state_when_alone(node, bind_request);
  const bool needs_memory = bind_request.request && bind_request.request->memory_mb_per_task > 0;
  for (Entry* const entry : view.entries()) {
    const Claim& claim = entry->claim;
    if (!competes(claim, node)) continue;
    if (!entry->is_judged || claim.is_asking()) NW_TRY(view.judge(*entry));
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

Result<ClaimedCores> claim_cores(const Ledger& ledger, LocalNode& node, const BindRequest& bind_request,
                                 std::string_view command) {
  return Claimant{ledger, node, bind_request}.claim(command);
}

Result<> hold_part(const Ledger& ledger, LocalNode& node, const BindRequest& bind_request,
                   const std::string& claim) {
  return Claimant{ledger, node, bind_request}.hold_part(claim);
}

}  // namespace nodeward::bind
