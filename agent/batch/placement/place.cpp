// The steps: host_filter.hpp tests each host, usage.hpp counts its slots, ranking.hpp sorts the offers and
// filler.hpp takes from them, under cu[] in the units that units.hpp has chosen.
#include "agent/batch/placement/place.hpp"

#include <map>

#include "agent/base/text.hpp"
#include "agent/batch/placement/units.hpp"
#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {
namespace {

std::optional<Offer> offer_of(const PlacementInput& job, std::size_t host) {
  if (job.filter.judge(host) != FilterResult::passes) return std::nullopt;
  Offer offer = job.filter.offer(host);
  offer.slots = job.usage.allowance(job.snapshot.hosts[host], offer.slots).slots;
  return offer.slots > 0 ? std::optional{offer} : std::nullopt;
}

// Orders hosts by their values of the resources in same[].
struct KindOrder {
  const PlacementInput& job;

  bool operator()(std::size_t first, std::size_t second) const {
    const auto key = [&](std::size_t position, std::size_t resource) {
      const Host& host = job.snapshot.hosts[position];
      return std::pair{text_of(job.snapshot, host, resource),
                       level_of(job.snapshot, host, resource).measured.value_or(0)};
    };
    for (const std::size_t resource : job.filter.same()) {
      if (const auto order = key(first, resource) <=> key(second, resource); std::is_neq(order))
        return std::is_lt(order);
    }
    return false;
  }
};

std::vector<HostShare> fill_fixed(const PlacementInput& job) {
  const KindOrder precedes{job};
  const std::size_t first = job.request.fixed.front().first;
  Filler filler{job};
  for (const auto& [host, slots] : job.request.fixed) {
    auto offer = offer_of(job, host);
    if (!offer || precedes(host, first) || precedes(first, host) || !filler.take_exactly(*offer, slots))
      return {};
  }
  return std::move(filler).shares();
}

std::vector<HostShare> fill_line(const PlacementInput& job, SortedOffers sorted_offers) {
  Filler filler{job};
  if (filler.take(sorted_offers, job.request.max_slots, job.filter.needs_first()) < job.request.min_slots)
    return {};
  return std::move(filler).shares();
}

Filling fill_one_kind(const PlacementInput& job, std::span<Offer> offers) {
  std::int64_t offered = 0;
  for (const Offer& offer : offers) offered += offer.slots;
  if (offered < job.request.min_slots) return {};
  if (job.filter.unit_level()) return fill_units(job, offers);

  std::vector<HostShare> shares = fill_line(job, {offers, job.ranking});
  if (!job.usage.draws_on_pools() || slots_in(shares) == job.request.max_slots) return {std::move(shares)};
  sort_largest_first(offers);
  std::vector<HostShare> on_fewer_hosts = fill_line(job, SortedOffers{offers});
  return {std::move(slots_in(on_fewer_hosts) > slots_in(shares) ? on_fewer_hosts : shares)};
}

// Each kind of host is tried, in the order of its best host.
std::vector<HostShare> fill_best_kind(const PlacementInput& job, std::span<Offer> offers) {
  SortedOffers{offers, job.ranking}.sort_all();
  std::map<std::size_t, std::size_t, KindOrder> positions{KindOrder{job}};
  std::vector<std::vector<Offer>> kinds;
  for (const Offer& offer : offers) {
    const auto [known, is_new] = positions.try_emplace(offer.host, kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[known->second].push_back(offer);
  }
  Filling best;
  for (std::vector<Offer>& kind : kinds) {
    Filling filling = fill_one_kind(job, kind);
    const int gain = slots_in(filling.shares) - slots_in(best.shares);
    if (gain > 0 || (gain == 0 && filling.cost < best.cost)) best = std::move(filling);
    if (best.cost.empty() && slots_in(best.shares) == job.request.max_slots) break;
  }
  return std::move(best.shares);
}

// A host's own fields are fetched first, because they say where its values are.
void prefetch_ahead(const PlacementInput& job, std::size_t host) {
  constexpr std::size_t kAhead = 8;
  const std::vector<Host>& hosts = job.snapshot.hosts;
  if (host + 2 * kAhead >= hosts.size()) return;
  prefetch(hosts[host + 2 * kAhead].status);
  prefetch(hosts[host + 2 * kAhead].levels);
  prefetch(hosts[host + 2 * kAhead].unit);
  job.filter.selection().prefetch(hosts[host + kAhead]);
}

std::vector<HostShare> fill_hosts(const PlacementInput& job) {
  if (!job.request.fixed.empty()) return fill_fixed(job);
  std::vector<Offer> offers;
  offers.reserve(job.snapshot.hosts.size());
  for (std::size_t host = 0; host < job.snapshot.hosts.size(); ++host) {
    prefetch_ahead(job, host);
    if (const auto offer = offer_of(job, host)) offers.push_back(*offer);
  }
  return job.filter.same().empty() ? fill_one_kind(job, offers).shares : fill_best_kind(job, offers);
}

std::optional<Placement> complete(const PlacementInput& job, std::vector<HostShare> shares) {
  if (shares.empty()) return std::nullopt;
  const resreq::Requirement& requirement = job.request.requirement;
  Placement placement{.reservations = job.usage.reservations(shares)};
  for (HostShare& share : shares) {
    const Host& host = job.snapshot.hosts[share.host];
    if (requirement.affinity) {
      Result<HostShare> planned = CoreFitter{job.request, job.usage}.plan(host, share);
      if (!planned) return std::nullopt;
      share = *std::move(planned);
    } else if (const std::size_t count = job.usage.gpus_for(share.slots); count > 0) {
      std::vector<std::vector<std::size_t>> choices = gpu_choices(host, count);
      if (choices.empty()) return std::nullopt;
      share.gpus = std::move(choices.front());
    }
    if (requirement.compute_units && requirement.compute_units->exclusive) {
      const std::size_t unit = *unit_at(job.snapshot, host, *job.filter.unit_level());
      if (!contains(placement.exclusive_units, unit)) placement.exclusive_units.push_back(unit);
    }
  }
  placement.shares = std::move(shares);
  return placement;
}

}  // namespace

Result<> check(const Snapshot& snapshot, const Request& request) {
  if (request.min_slots < 1 || request.max_slots < request.min_slots)
    return fail("a job needs at least one slot, and its most cannot be less than its least");
  NW_TRY(HostFilter::of(snapshot, request));
  NW_TRY(Ranking::of(snapshot, request));
  for (std::size_t i = 0; i < ResourceUse::alternatives(request); ++i)
    NW_TRY(ResourceUse::of(snapshot, request, i));
  return Ok{};
}

std::vector<int> usable_slots(const Snapshot& snapshot, const Request& request) {
  std::vector<int> slots(snapshot.hosts.size());
  const Result<HostFilter> filter = HostFilter::of(snapshot, request);
  const Result<Ranking> ranking = Ranking::of(snapshot, request);
  for (std::size_t i = 0; filter && ranking && i < ResourceUse::alternatives(request); ++i) {
    const Result<ResourceUse> usage = ResourceUse::of(snapshot, request, i);
    for (std::size_t host = 0; usage && host < slots.size(); ++host) {
      if (const auto offer = offer_of({snapshot, request, *filter, *ranking, *usage}, host))
        slots[host] = std::max(slots[host], offer->slots);
    }
  }
  return slots;
}

std::optional<Placement> place(const Snapshot& snapshot, const Request& request) {
  if (request.host_count > 0) return place(snapshot, with_hosts_chosen(snapshot, request));
  const Result<HostFilter> filter = HostFilter::of(snapshot, request);
  const Result<Ranking> ranking = Ranking::of(snapshot, request);
  if (!filter || !ranking) return std::nullopt;
  for (std::size_t i = 0; i < ResourceUse::alternatives(request); ++i) {
    const Result<ResourceUse> usage = ResourceUse::of(snapshot, request, i);
    if (!usage) return std::nullopt;
    const PlacementInput job{snapshot, request, *filter, *ranking, *usage};
    if (auto placement = complete(job, fill_hosts(job))) return placement;
  }
  return std::nullopt;
}

}  // namespace nodeward::placement
