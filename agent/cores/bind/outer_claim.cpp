#include "agent/cores/bind/outer_claim.hpp"

#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

bool covers(const Claim& claim, Rank rank, const IdSet& mask) {
  return rank ? *rank < claim.plan.size() && claim.plan[*rank].cpus.includes(mask)
              : union_of(claim.plan).cpus.includes(mask);
}

OuterClaim outer_claim_in(const Claim& claim, Rank rank) {
  OuterClaim outer_claim{claim.within, claim.part(rank), rank.has_value(), claim.owner};
  outer_claim.chain.push_back(claim.name);
  return outer_claim;
}

}  // namespace

std::optional<OuterClaim> outer_claim_by_variable(const Environment& environment, LedgerView& view,
                                                  const IdSet& mask) {
  std::string_view value = environment.find(kClaimVariable).value_or("");
  LedgerView::Entry* const entry = view.find_own(take_word(value));
  const Rank rank = parse_integer<std::size_t>(take_word(value));
  if (entry == nullptr || !covers(entry->claim, rank, mask) ||
      !(rank ? view.is_running(*entry, *rank) : view.is_alive(*entry)))
    return std::nullopt;
  return outer_claim_in(entry->claim, rank);
}

std::optional<OuterClaim> outer_claim_by_ancestry(LedgerView& view, const LivenessProbe& probe,
                                                  const IdSet& mask) {
  std::optional<OuterClaim> innermost;
  std::vector<collectors::ProcessStat> lineage;  // read only if some claim covers the mask, which is rare
  for (const LedgerView::Entry* const entry : view.entries()) {
    const Claim& claim = entry->claim;
    if (claim.owner != probe.user() || (innermost && innermost->chain.size() > claim.within.size() + 1))
      continue;
    for (const Holder& holder : claim.holders) {
      if (holder.is_asking || !covers(claim, holder.rank, mask)) continue;
      if (lineage.empty()) {
        if (!probe.is_alive(holder.identity, claim.owner)) continue;
        lineage = collectors::ancestors();
        lineage.push_back(collectors::process_stat("self").value_or(collectors::ProcessStat{}));
      }
      const auto is_holder = [&](const collectors::ProcessStat& process) {
        return process.start_ticks == holder.identity.start_ticks &&
               probe.locate(holder.identity) == process.pid;
      };
      if (std::ranges::any_of(lineage, is_holder)) innermost = outer_claim_in(claim, holder.rank);
    }
  }
  return innermost;
}

}  // namespace nodeward::bind
