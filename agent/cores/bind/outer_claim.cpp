#include "agent/cores/bind/outer_claim.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

std::optional<OuterClaim> outer_claim_in(const Claim& claim, Rank rank, const IdSet& mask) {
  if (claim.owner != ::geteuid() || rank >= claim.plan.size()) return std::nullopt;
  OuterClaim outer_claim{claim.within, claim.part(rank), rank.has_value()};
  outer_claim.chain.push_back(claim.name);
  return outer_claim.part.cpus.includes(mask) ? std::optional{std::move(outer_claim)} : std::nullopt;
}

}  // namespace

std::optional<OuterClaim> outer_claim_by_variable(const Environment& environment, const Ledger& ledger,
                                                  const LivenessProbe& probe, const IdSet& mask) {
  std::string_view value = environment.find(kClaimVariable).value_or("");
  const auto claim = ledger.find(std::string{take_word(value)}, probe);
  if (!claim) return std::nullopt;
  const Rank rank = parse_integer<std::size_t>(take_word(value));
  const bool has_ended = rank && *rank < claim->plan.size() && !claim->is_running(*rank);
  return has_ended ? std::nullopt : outer_claim_in(*claim, rank, mask);
}

std::optional<OuterClaim> outer_claim_by_ancestry(const std::vector<Claim>& claims,
                                                  const LivenessProbe& probe, const IdSet& mask) {
  std::optional<OuterClaim> innermost;
  std::vector<pid_t> lineage;  // read only if some claim covers the mask, which is rare
  const uid_t user = ::geteuid();
  for (const Claim& claim : claims) {
    for (const Holder& holder : claim.holders) {
      auto outer_claim =
          holder.is_alive && claim.owner == user ? outer_claim_in(claim, holder.rank, mask) : std::nullopt;
      if (!outer_claim || (innermost && innermost->chain.size() > outer_claim->chain.size())) continue;
      if (lineage.empty()) {
        lineage.push_back(::getpid());
        for (const ProcessStat& process : ancestors()) lineage.push_back(process.pid);
      }
      if (contains(lineage, probe.locate(holder.identity))) innermost = std::move(outer_claim);
    }
  }
  return innermost;
}

}  // namespace nodeward::bind
