#include "agent/cores/bind/ledger_view.hpp"

#include <ctime>

namespace nodeward::bind {
namespace {

// These bound what other users can make a launch read. On a crowded host a launch may wait long for a CPU, so
// the limit is on CPU time.
constexpr Duration kCpuTimeBeforeLock = std::chrono::milliseconds{1200};
constexpr Duration kCpuTimeUnderLock = std::chrono::milliseconds{300};

Duration cpu_time_used() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

// The wall clock is cheaper to read, and no less time has passed on it.
Ledger::HasTime cpu_time_limit(Duration limit) {
  return [wall_end = Clock::now() + limit, cpu_end = cpu_time_used() + limit] {
    return Clock::now() < wall_end || cpu_time_used() < cpu_end;
  };
}

void add_summary(const ClaimSummary& summary, std::map<std::string, Claim>& by_nodes) {
  const auto [sum, is_first] = by_nodes.try_emplace(std::string{summary.nodes});
  if (is_first) {
    sum->second = {.owner = static_cast<uid_t>(-1),
                   .plan = {{.nodes = parse_ids_in_name(summary.nodes).value_or(IdSet{})}},
                   .holders = {{.is_alive = true}}};
  }
  sum->second.plan.front().allocated |= summary.cpus;
  sum->second.memory_mb_per_task += summary.memory_mb;
}

}  // namespace

void LedgerView::read_entry(const std::string& name, Known& known, const Ledger::HasTime& has_time) {
  Ledger::Entry entry = ledger_.read_entry(name, probe_, has_time);
  known.is_obsolete = entry.is_obsolete;
  known.size = entry.size;
  known.holds_all = entry.claim && entry.claim->held_tasks().size() == entry.claim->plan.size();
  if (entry.claim && !known.claim) {
    known.claim = claims_.size();
    claims_.emplace_back();
  }
  // An empty claim holds nothing, and keeps the other claims' positions.
  if (known.claim) claims_[*known.claim] = std::move(entry.claim).value_or(Claim{});
}

Result<> LedgerView::read_all() {
  const Ledger::HasTime has_time = cpu_time_limit(kCpuTimeBeforeLock);
  return ledger_.for_each_name(has_time, [&](std::string_view name) {
    const auto known = known_.try_emplace(std::string{name}).first;
    read_entry(known->first, known->second, has_time);
  });
}

Result<> LedgerView::update_under_lock(const std::string& launch) {
  const Ledger::HasTime has_time = cpu_time_limit(kCpuTimeUnderLock);
  const std::uint32_t launch_hash = hash_of_launch(launch);
  std::map<std::string, Claim> new_by_nodes;
  NW_TRY(ledger_.for_each_name(has_time, [&](std::string_view name) {
    auto found = known_.find(name);
    if (found == known_.end()) {
      has_new_claims_ = true;
      const std::optional<ClaimSummary> summary = summary_in_name(name);
      if (summary && (launch.empty() || summary->launch_hash != launch_hash))
        return add_summary(*summary, new_by_nodes);
      found = known_.try_emplace(std::string{name}).first;
    }
    Known& known = found->second;
    const bool may_join = known.claim && !launch.empty() && claims_[*known.claim].launch == launch;
    if (may_join || (!known.holds_all && (!known.size || known.size != ledger_.size_of(found->first))))
      read_entry(found->first, known, has_time);
    if (known.is_obsolete) ledger_.remove(found->first);
  }));
  for (auto& [nodes, sum] : new_by_nodes) claims_.push_back(std::move(sum));
  return Ok{};
}

}  // namespace nodeward::bind
