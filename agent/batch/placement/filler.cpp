#include "agent/batch/placement/filler.hpp"

#include <algorithm>

namespace nodeward::placement {

Filler::Filler(const PlacementInput& job, bool asks_planner) : job_(job) {
  if (asks_planner && job.request.requirement.affinity) fitter_.emplace(job.request, job.usage);
}

int Filler::max_from(Offer& offer, int slots, int step, bool all_or_none) {
  int maximum = std::min(slots, offer.slots);
  const Host& host = job_.snapshot.hosts[offer.host];
  if (job_.usage.draws_on_pools()) maximum = job_.usage.left_in_pools(host, maximum, drawn_);
  if (step > 1) maximum -= maximum % step;
  if (all_or_none && maximum < slots) return 0;
  if (!fitter_ || maximum <= offer.proven) return maximum;

  const int tried_step = all_or_none ? maximum : step;
  const int fitting = fitter_->max_tasks(host, maximum, tried_step);
  if (fitter_->fewer_always_fit()) {
    offer.proven = std::max(offer.proven, fitting);
    if (fitting < maximum) offer.slots = fitting + tried_step - 1;
  }
  return fitting;
}

void Filler::settle(Offer& offer) {
  if (!fitter_ || offer.proven == offer.slots) return;
  offer.slots = fitter_->max_tasks(job_.snapshot.hosts[offer.host], offer.slots, 1);
  if (fitter_->fewer_always_fit()) offer.proven = offer.slots;
}

int Filler::add(const Offer& offer, int slots) {
  if (slots == 0) return 0;
  if (job_.usage.draws_on_pools()) job_.usage.draw(job_.snapshot.hosts[offer.host], slots, drawn_);
  shares_.push_back({offer.host, slots});
  return slots;
}

bool Filler::take_exactly(Offer& offer, int slots) { return add(offer, max_from(offer, slots, 1, true)) > 0; }

int Filler::take_one_host(SortedOffers& sorted_offers, int slots) {
  const int minimum = std::min(slots, job_.request.min_slots);
  const Offer* best = nullptr;
  int maximum = minimum - 1;
  for (std::size_t i = 0; i < sorted_offers.size() && maximum < slots; ++i) {
    Offer& offer = sorted_offers[i];
    if (offer.slots <= maximum) continue;
    if (const int given = max_from(offer, slots, 1, minimum == slots); given > maximum) {
      maximum = given;
      best = &offer;
    }
  }
  return best != nullptr ? add(*best, maximum) : 0;
}

// Only whole tiles are taken, unless the job needs less than one tile more.
int Filler::take_whole(Offer& offer, int slots) {
  return add(offer, offer.tile > 0 ? max_from(offer, std::min(slots, offer.tile), 1, true)
                                   : max_from(offer, slots, job_.filter.layout().step, false));
}

// The last host of a tiled job may be one that is too small for a tile.
int Filler::take_rest(const std::vector<Offer*>& passed_over, int slots) {
  const Offer* best = nullptr;
  int maximum = 0;
  for (Offer* offer : passed_over) {
    if (maximum == slots || offer->slots <= maximum) continue;
    if (const int given = max_from(*offer, std::min(slots, offer->tile), 1, false); given > maximum) {
      maximum = given;
      best = offer;
    }
  }
  return best != nullptr ? add(*best, maximum) : 0;
}

int Filler::take(SortedOffers& sorted_offers, int slots, bool needs_first) {
  if (job_.filter.layout().kind == SpanRule::Kind::one_host) return take_one_host(sorted_offers, slots);
  const int step = job_.filter.layout().step;
  int taken = 0;
  std::size_t first = sorted_offers.size();
  for (std::size_t i = 0; needs_first && taken == 0; ++i) {
    if (i == sorted_offers.size()) return 0;
    if (sorted_offers[i].is_first) taken = take_whole(sorted_offers[i], slots);
    first = i;
  }
  std::vector<Offer*> passed_over;
  for (std::size_t i = 0; i < sorted_offers.size() && slots - taken >= step; ++i) {
    if (i == first) continue;
    const int given = take_whole(sorted_offers[i], slots - taken);
    if (given == 0 && sorted_offers[i].tile > 0) passed_over.push_back(&sorted_offers[i]);
    taken += given;
  }
  return taken + take_rest(passed_over, slots - taken);
}

void sort_largest_first(std::span<Offer> offers) {
  std::ranges::stable_sort(offers, std::greater{}, &Offer::slots);
}

int slots_in(std::span<const HostShare> shares) {
  int slots = 0;
  for (const HostShare& share : shares) slots += share.slots;
  return slots;
}

}  // namespace nodeward::placement
