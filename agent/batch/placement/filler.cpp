#include "agent/batch/placement/filler.hpp"

#include <algorithm>

namespace nodeward::placement {

Filler::Filler(const Job& job, bool asks_planner) : job_(job) {
  if (asks_planner && job.request.requirement.affinity) fitter_.emplace(job.request, job.usage);
}

int Filler::most_from(Offer& offer, int slots, int step, bool all_or_none) {
  int most = std::min(slots, offer.slots);
  const Host& host = job_.snapshot.hosts[offer.host];
  if (job_.usage.draws_on_pools()) most = job_.usage.left_in_pools(host, most, drawn_);
  if (step > 1) most -= most % step;
  if (all_or_none && most < slots) return 0;
  if (!fitter_ || most <= offer.proven) return most;

  const int tried_step = all_or_none ? most : step;
  const int fitting = fitter_->most_tasks(*host.cores, most, tried_step);
  if (fitter_->fewer_always_fit()) {
    offer.proven = std::max(offer.proven, fitting);
    if (fitting < most) offer.slots = fitting + tried_step - 1;
  }
  return fitting;
}

void Filler::settle(Offer& offer) {
  if (!fitter_ || offer.proven == offer.slots) return;
  offer.slots = fitter_->most_tasks(*job_.snapshot.hosts[offer.host].cores, offer.slots, 1);
  if (fitter_->fewer_always_fit()) offer.proven = offer.slots;
}

int Filler::add(const Offer& offer, int slots) {
  if (slots == 0) return 0;
  if (job_.usage.draws_on_pools()) job_.usage.draw(job_.snapshot.hosts[offer.host], slots, drawn_);
  shares_.push_back({offer.host, slots});
  return slots;
}

bool Filler::take_exactly(Offer& offer, int slots) {
  return add(offer, most_from(offer, slots, 1, true)) > 0;
}

int Filler::take_one_host(Line& line, int slots) {
  const int least = std::min(slots, job_.request.least_slots);
  const Offer* best = nullptr;
  int most = least - 1;
  for (std::size_t i = 0; i < line.size() && most < slots; ++i) {
    Offer& offer = line[i];
    if (offer.slots <= most) continue;
    if (const int given = most_from(offer, slots, 1, least == slots); given > most) {
      most = given;
      best = &offer;
    }
  }
  return best != nullptr ? add(*best, most) : 0;
}

// A tile is whole, unless it is all that the job still needs.
int Filler::take_whole(Offer& offer, int slots) {
  return add(offer, offer.tile > 0 ? most_from(offer, std::min(slots, offer.tile), 1, true)
                                   : most_from(offer, slots, job_.screen.layout().step, false));
}

// The last host of a tiled job may be one that is too small for a tile.
int Filler::take_rest(const std::vector<Offer*>& passed_over, int slots) {
  const Offer* best = nullptr;
  int most = 0;
  for (Offer* offer : passed_over) {
    if (most == slots || offer->slots <= most) continue;
    if (const int given = most_from(*offer, std::min(slots, offer->tile), 1, false); given > most) {
      most = given;
      best = offer;
    }
  }
  return best != nullptr ? add(*best, most) : 0;
}

int Filler::take(Line& line, int slots, bool needs_first) {
  if (job_.screen.layout().kind == Layout::Kind::one_host) return take_one_host(line, slots);
  const int step = job_.screen.layout().step;
  int taken = 0;
  std::size_t first = line.size();
  for (std::size_t i = 0; needs_first && taken == 0; ++i) {
    if (i == line.size()) return 0;
    if (line[i].is_first) taken = take_whole(line[i], slots);
    first = i;
  }
  std::vector<Offer*> passed_over;
  for (std::size_t i = 0; i < line.size() && slots - taken >= step; ++i) {
    if (i == first) continue;
    const int given = take_whole(line[i], slots - taken);
    if (given == 0 && line[i].tile > 0) passed_over.push_back(&line[i]);
    taken += given;
  }
  return taken + take_rest(passed_over, slots - taken);
}

void sort_largest_first(std::span<Offer> offers) {
  std::ranges::stable_sort(offers, std::greater{}, &Offer::slots);
}

int slots_in(std::span<const Share> shares) {
  int slots = 0;
  for (const Share& share : shares) slots += share.slots;
  return slots;
}

}  // namespace nodeward::placement
