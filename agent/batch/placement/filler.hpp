// Takes slots from hosts in the order given, as span[], the pools and the planner allow.
#pragma once

#include "agent/batch/placement/cores.hpp"
#include "agent/batch/placement/host_filter.hpp"
#include "agent/batch/placement/ranking.hpp"

namespace nodeward::placement {

// A request, read against one snapshot, with one alternative of its rusage[].
struct PlacementInput {
  const Snapshot& snapshot;
  const Request& request;
  const HostFilter& filter;
  const Ranking& ranking;
  const ResourceUse& usage;
};

class Filler {
 public:
  // Without `asks_planner`, the counts are an upper bound.
  explicit Filler(const PlacementInput& job, bool asks_planner = true);

  // Adds shares of up to `slots` in all, and says how many. With `needs_first` they begin with a host that is
  // marked so, or there are none.
  int take(SortedOffers& sorted_offers, int slots, bool needs_first);
  // Adds a share of exactly `slots`, or nothing.
  bool take_exactly(Offer& offer, int slots);
  // Lowers the offer to the tasks that fit.
  void settle(Offer& offer);

  std::vector<HostShare> shares() && { return std::move(shares_); }

 private:
  int max_from(Offer& offer, int slots, int step, bool all_or_none);
  int take_one_host(SortedOffers& sorted_offers, int slots);
  int take_whole(Offer& offer, int slots);
  int take_rest(const std::vector<Offer*>& passed_over, int slots);
  int add(const Offer& offer, int slots);

  const PlacementInput& job_;
  std::optional<CoreFitter> fitter_;
  ResourceUse::Drawn drawn_;
  std::vector<HostShare> shares_;
};

// If licences are counted for each host, taking the largest hosts first gets the most slots for them.
void sort_largest_first(std::span<Offer> offers);

int slots_in(std::span<const HostShare> shares);

}  // namespace nodeward::placement
