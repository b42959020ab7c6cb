#include "agent/cores/bind/enclosure.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"

namespace nodeward::binding {
namespace {

std::optional<Enclosure> enclosure_in(const Claim& claim, Rank rank, const affinity::IdSet& mask) {
  if (claim.owner != ::geteuid() || rank >= claim.plan.size()) return std::nullopt;
  Enclosure enclosure{claim.within, claim.part(rank), rank.has_value()};
  enclosure.chain.push_back(claim.name);
  return enclosure.part.cpus.includes(mask) ? std::optional{std::move(enclosure)} : std::nullopt;
}

}  // namespace

std::optional<Enclosure> enclosure_by_variable(const Environment& environment, const Ledger& ledger,
                                               const Witness& witness, const affinity::IdSet& mask) {
  std::string_view value = environment.find(kClaimVariable).value_or("");
  const auto claim = ledger.find(std::string{take_word(value)}, witness);
  if (!claim) return std::nullopt;
  const Rank rank = parse_integer<std::size_t>(take_word(value));
  const bool has_ended = rank && *rank < claim->plan.size() && !claim->is_running(*rank);
  return has_ended ? std::nullopt : enclosure_in(*claim, rank, mask);
}

std::optional<Enclosure> enclosure_by_ancestry(const std::vector<Claim>& claims, const Witness& witness,
                                               const affinity::IdSet& mask) {
  std::optional<Enclosure> innermost;
  std::vector<pid_t> lineage;  // read only if some claim covers the mask, which is rare
  for (const Claim& claim : claims) {
    for (const Holder& holder : claim.holders) {
      auto enclosure = holder.is_alive && claim.owner == ::geteuid() ? enclosure_in(claim, holder.rank, mask)
                                                                     : std::nullopt;
      if (!enclosure || (innermost && innermost->chain.size() > enclosure->chain.size())) continue;
      if (lineage.empty()) {
        lineage.push_back(::getpid());
        for (const ProcessStat& process : ancestors()) lineage.push_back(process.pid);
      }
      if (contains(lineage, witness.locate(holder.identity))) innermost = std::move(enclosure);
    }
  }
  return innermost;
}

}  // namespace nodeward::binding
