#include "agent/batch/placement/units.hpp"

#include <algorithm>
#include <numeric>

#include "agent/batch/placement/nesting.hpp"

namespace nodeward::placement {
namespace {

using Preference = resreq::ComputeUnits::Preference;

// The policies count in grains: slots, blocks, tiles, or whole jobs under span[hosts=1].
struct SlotDemand {
  int slots = 0;
  int grain = 1;

  [[nodiscard]] int grains() const { return (slots + grain - 1) / grain; }
  // What the last tile lacks.
  [[nodiscard]] int shortfall() const { return grains() * grain - slots; }
};

class UnitPlacer {
 public:
  UnitPlacer(const PlacementInput& job, std::span<const Offer> offers)
      : job_(job),
        rules_(*job.request.requirement.compute_units),
        preference_(rules_.preference.value_or(Preference::config)),
        layout_(job.filter.layout()) {
    gather(offers);
    // With pref=config, the planner is asked only as the units are filled. The other preferences compare all
    // units, so it is asked first.
    if (job.request.requirement.affinity && preference_ != Preference::config) {
      Filler filler{job};
      for (Offer& offer : offers_) filler.settle(offer);
    }
  }

  Filling run() {
    for (int slots = job_.request.max_slots; slots >= job_.request.min_slots; --slots) {
      slots = upper_bound(slots);
      if (slots < job_.request.min_slots) break;
      Filling best = job_.filter.needs_first() ? Filling{} : attempt(slots, nullptr);
      for (const Group& group : groups_) {
        Filling filling = group.has_first ? attempt(slots, &group) : Filling{};
        if (!filling.shares.empty() && (best.shares.empty() || filling.cost < best.cost))
          best = std::move(filling);
      }
      if (!best.shares.empty()) return best;
    }
    return {};
  }

 private:
  // The offers of one unit: of the finest under compact, else of the job's level.
  struct Group {
    std::size_t unit = 0;
    std::span<Offer> offers;
    int preference = 0;
    bool has_first = false;
    std::int64_t whole_grains = 0;
    Room room;
  };

  [[nodiscard]] bool is_compact() const { return preference_ >= Preference::bestfit; }
  Group& group_of(std::size_t unit) { return *std::ranges::lower_bound(groups_, unit, {}, &Group::unit); }

  void gather(std::span<const Offer> offers) {
    const std::size_t level = is_compact() ? 0 : *job_.filter.unit_level();
    const auto unit_of = [&](const Offer& offer) {
      return level == 0 ? offer.unit : enclosing_unit(job_.snapshot, offer.unit, level);
    };
    std::vector<std::size_t> next(job_.snapshot.units.size() + 1);
    for (const Offer& offer : offers) ++next[unit_of(offer) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    offers_.resize(offers.size());
    for (std::size_t unit = 0; unit + 1 < next.size(); ++unit) {
      if (next[unit + 1] > next[unit])
        groups_.push_back({unit, std::span{offers_}.subspan(next[unit], next[unit + 1] - next[unit])});
    }
    for (const Offer& offer : offers) offers_[next[unit_of(offer)]++] = offer;
    if (job_.request.choices.empty()) return;
    for (Group& group : groups_) {
      group.preference = std::ranges::max(group.offers, {}, &Offer::preference).preference;
      group.has_first = std::ranges::any_of(group.offers, &Offer::is_first);
    }
  }

  // How many of `slots` these hosts could give together, were there no policy and no planner.
  [[nodiscard]] int at_best(std::span<const Offer> offers, int slots) const {
    std::vector<Offer> largest{offers.begin(), offers.end()};
    if (job_.usage.draws_on_pools()) sort_largest_first(largest);
    SortedOffers sorted_offers{largest};
    return Filler{job_, false}.take(sorted_offers, slots, false);
  }

  // Spares a job with a range of slots from trying each count.
  [[nodiscard]] int upper_bound(int slots) const {
    if (job_.request.min_slots == job_.request.max_slots && !job_.usage.draws_on_pools()) return slots;
    slots = at_best(offers_, slots);
    const bool needs_first = job_.filter.needs_first();
    if (!rules_.max_units && !rules_.min_slots_per_unit && !needs_first) return slots;
    std::vector<std::int64_t> sizes(job_.snapshot.units.size());
    const auto size_of = [&](const Group& group) -> std::int64_t& {
      return sizes[enclosing_unit(job_.snapshot, group.unit, *job_.filter.unit_level())];
    };
    for (const Group& group : groups_) size_of(group) += at_best(group.offers, slots);
    // A unit that is too small for usablecuslots serves only a job that fits in it whole.
    const int usable = min_slots_each({slots});
    std::int64_t largest_start = 0;
    for (const Group& group : groups_) {
      if (group.has_first || !needs_first) largest_start = std::max(largest_start, size_of(group));
    }
    if (largest_start < usable) return static_cast<int>(largest_start);
    std::erase_if(sizes, [&](std::int64_t size) { return size < usable; });
    std::ranges::sort(sizes, std::greater{});
    sizes.resize(std::min(sizes.size(), static_cast<std::size_t>(rules_.max_units.value_or(slots))));
    return static_cast<int>(std::min<std::int64_t>(slots, std::reduce(sizes.begin(), sizes.end())));
  }

  [[nodiscard]] SlotDemand demand_for(int slots) const {
    if (layout_.kind == SpanRule::Kind::one_host) return {slots, slots};
    if (layout_.kind != SpanRule::Kind::tiles) return {slots, layout_.step};
    const int tile = offers_.front().tile;
    const bool is_uniform =
        std::ranges::all_of(offers_, [&](const Offer& offer) { return offer.tile == tile; });
    return {slots, is_uniform ? std::clamp(tile, 1, slots) : 1};
  }

  // What one host gives in whole tiles or blocks.
  [[nodiscard]] int whole_slots(const Offer& offer, int wanted) const {
    if (layout_.kind == SpanRule::Kind::one_host) return offer.slots >= wanted ? offer.slots : 0;
    if (offer.tile > 0) return offer.slots >= std::min(offer.tile, wanted) ? std::min(offer.tile, wanted) : 0;
    return layout_.step == 1 ? offer.slots : offer.slots - offer.slots % layout_.step;
  }

  void measure(Group& group, SlotDemand demand, bool is_first) const {
    std::int64_t free = 0;
    bool has_short_host = false;  // too small for a tile, but enough for the job's last
    for (const Offer& offer : group.offers) {
      const int whole = whole_slots(offer, demand.slots);
      free += whole;
      has_short_host |=
          whole == 0 && demand.shortfall() > 0 && offer.slots >= demand.grain - demand.shortfall();
    }
    if (job_.usage.draws_on_pools()) {
      if (const int maximum = at_best(group.offers, demand.slots); maximum < demand.slots)
        free = std::min<std::int64_t>(free, maximum);
    }
    group.whole_grains = free / demand.grain;
    const bool adds_one = has_short_host || (demand.shortfall() > 0 && free % demand.grain > 0);
    group.room = {group.unit, group.whole_grains + (adds_one ? 1 : 0), free, group.preference, is_first};
  }

  [[nodiscard]] int min_slots_each(SlotDemand demand) const {
    return std::min(rules_.min_slots_per_unit.value_or(1), demand.slots);
  }

  [[nodiscard]] Limits limits_for(SlotDemand demand) const {
    const int minimum = min_slots_each(demand);
    const int grains = SlotDemand{minimum, demand.grain}.grains();
    const int maximum = (demand.slots - minimum) / (grains * demand.grain) + 1;
    return {static_cast<std::size_t>(std::min(maximum, rules_.max_units.value_or(maximum))), grains};
  }

  UnitChoice choose(SlotDemand demand) {
    std::vector<Room> rooms;
    rooms.reserve(groups_.size());
    for (const Group& group : groups_) rooms.push_back(group.room);
    if (is_compact())
      return compact_nested(job_.snapshot, rooms, demand.grains(), *job_.filter.unit_level(),
                            limits_for(demand));

    const RoomOrder room_order = preference_ == Preference::config     ? RoomOrder::as_given
                                 : preference_ == Preference::minavail ? RoomOrder::least_free
                                                                       : RoomOrder::most_free;
    sort_rooms(rooms, room_order);
    UnitChoice choice{(rules_.balanced ? balance : first_fit)(rooms, demand.grains(), limits_for(demand))};
    if (rules_.balanced && !choice.portions.empty()) {
      const auto [minimum, maximum] = std::ranges::minmax(choice.portions, {}, &Portion::count);
      choice.cost = {maximum.count - minimum.count > 1 ? 1 : 0, std::ssize(choice.portions),
                     maximum.count - minimum.count};
    }
    for (const Portion& portion : choice.portions) {
      const Room& room = group_of(portion.room).room;
      choice.cost.insert(choice.cost.end(), {-room.preference, static_cast<int>(room_order) * room.free,
                                             static_cast<std::int64_t>(room.id)});
    }
    return choice;
  }

  // Puts the hosts that compact would choose at the front.
  void sort_compactly(std::span<Offer> offers, int slots, bool needs_first) const {
    std::ranges::sort(offers, {}, &Offer::host);
    const auto first = std::ranges::max_element(offers, {}, [](const Offer& offer) {
      return std::pair{offer.is_first, offer.slots};
    });
    std::vector<Room> rooms;
    rooms.reserve(offers.size());
    for (Offer& offer : offers) {
      offer.row = static_cast<std::uint32_t>(offers.size());
      rooms.push_back({rooms.size(), whole_slots(offer, slots), offer.slots, offer.preference,
                       needs_first && &offer == &*first});
    }
    sort_rooms(rooms, RoomOrder::least_free);
    std::uint32_t row = 0;
    for (const Portion& portion : compact(rooms, slots, {})) offers[portion.room].row = row++;
    std::ranges::sort(offers, {}, [](const Offer& offer) {
      return std::tuple{offer.row, -offer.slots, offer.host};
    });
  }

  int take_from(Filler& filler, Group& group, int slots) const {
    const bool by_size = is_compact() && job_.request.requirement.order.keys.empty();
    if (by_size) sort_compactly(group.offers, slots, group.room.is_first);
    SortedOffers sorted_offers =
        by_size ? SortedOffers{group.offers} : SortedOffers{group.offers, job_.ranking};
    if (!by_size && job_.usage.draws_on_pools() &&
        Filler{filler}.take(sorted_offers, slots, group.room.is_first) < slots) {
      sort_largest_first(group.offers);
      sorted_offers = SortedOffers{group.offers};
    }
    return filler.take(sorted_offers, slots, group.room.is_first);
  }

  // The portion that has the job's last, short tile: one that counts on a short host, if any does.
  const Portion& short_portion(const Portions& portions) {
    const auto found = std::find_if(portions.rbegin(), portions.rend(), [&](const Portion& portion) {
      return portion.count > group_of(portion.room).whole_grains;
    });
    if (found != portions.rend()) return *found;
    const bool shuns_small_shares = rules_.balanced || rules_.min_slots_per_unit;
    return shuns_small_shares ? *std::ranges::max_element(portions, {}, &Portion::count) : portions.back();
  }

  // A unit may give less than it seemed to have, because of the planner, a shared pool or a second short
  // tile. Its room is then reduced, and the result is empty.
  std::vector<HostShare> fill(const Portions& portions, SlotDemand demand) {
    Filler filler{job_};
    const Portion& last = short_portion(portions);
    const bool are_groups_limited = !is_compact() || job_.filter.unit_level() == 0U;
    for (const Portion& portion : portions) {
      Group& group = group_of(portion.room);
      const int slots =
          static_cast<int>(portion.count) * demand.grain - (&portion == &last ? demand.shortfall() : 0);
      const int taken = take_from(filler, group, slots);
      if (taken == slots && (slots >= min_slots_each(demand) || !are_groups_limited)) continue;
      group.room.capacity = taken / demand.grain;
      return {};
    }
    std::vector<HostShare> shares = std::move(filler).shares();
    if (demand.shortfall() > 0) {
      std::stable_partition(shares.begin() + (job_.filter.needs_first() ? 1 : 0), shares.end(),
                            [&](const HostShare& share) { return share.slots == demand.grain; });
    }
    return shares;
  }

  Filling attempt(int slots, const Group* first) {
    const SlotDemand demand = demand_for(slots);
    for (Group& group : groups_) measure(group, demand, &group == first);
    for (UnitChoice choice = choose(demand); !choice.portions.empty(); choice = choose(demand)) {
      if (std::vector<HostShare> shares = fill(choice.portions, demand); !shares.empty())
        return {std::move(shares), std::move(choice.cost)};
    }
    return {};
  }

  const PlacementInput& job_;
  const resreq::ComputeUnits& rules_;
  Preference preference_;
  SpanRule layout_;
  std::vector<Offer> offers_;
  std::vector<Group> groups_;  // in configuration order
};

}  // namespace

Filling fill_units(const PlacementInput& job, std::span<const Offer> offers) {
  return UnitPlacer{job, offers}.run();
}

}  // namespace nodeward::placement
