#include "agent/cores/planner/search.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <unordered_set>

namespace nodeward::planner {
namespace {

using Positions = std::vector<std::size_t>;

// Units that no rule can tell apart. The search chooses only how many to take from each lot.
struct Lot {
  std::size_t area;
  std::size_t cell;
  std::size_t numa;
  Positions units;
  std::size_t left = 0;
  bool whole_cell = false;  // no other lot is in its cell
};

struct Tally {
  std::size_t units = 0;
  std::size_t lots = 0;
  std::size_t largest = 0;

  void add(std::size_t count) {
    units += count;
    lots += count > 0 ? 1 : 0;
    largest = std::max(largest, count);
  }
  // The fewest lots that could yield `wanted` units.
  [[nodiscard]] std::size_t lots_for(std::size_t wanted) const {
    return (wanted + largest - 1) / std::max<std::size_t>(largest, 1);
  }
};

// splitmix64's finaliser.
std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

class Search {
 public:
  Search(const UnitPool& pool, const Demand& demand, SearchBudget& budget)
      : demand_(demand),
        budget_(budget),
        holder_(demand.positions),
        room_(demand.room),
        assignment_(demand.tasks) {
    const bool cells_matter = demand.cell_per_task || demand.cell_per_group;
    std::map<std::tuple<std::size_t, std::size_t, std::size_t>, Positions> alike;
    for (std::size_t i = 0; i < pool.size(); ++i) {
      alike[{pool[i].area, cells_matter ? pool[i].cell : 0, room_.empty() ? 0 : pool[i].numa}].push_back(i);
    }
    Positions lots_in_cell(demand.positions);
    for (const auto& [key, units] : alike) {
      lots_.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), units, units.size()});
      ++lots_in_cell[lots_.back().cell];
    }
    for (Lot& lot : lots_) lot.whole_cell = lots_in_cell[lot.cell] == 1;
  }

  std::optional<UnitsByTask> run() && {
    return place_from(0) ? std::optional{std::move(assignment_)} : std::nullopt;
  }

 private:
  bool place_from(std::size_t group) {
    if (group == demand_.tasks * demand_.groups) return true;
    if (!budget_.spend(demand_.positions) || !tried_.insert(fingerprint(group)).second) return false;
    if (group % demand_.groups == 0 && !counts_allow(group)) return false;
    for (const std::vector<Lot*>& area : open_lots_by_area(group)) {
      if (fill(group, area, demand_.units)) return true;
    }
    return false;
  }

  // Takes `wanted` more units for the group from `lots`, then goes on to the next group.
  bool fill(std::size_t group, std::span<Lot* const> lots, std::size_t wanted) {
    if (wanted == 0) return place_from(group + 1);
    // If the task has the cell to itself anyway, it takes as many units from it as it can.
    const bool only_most = demand_.cell_per_task && room_.empty();
    for (std::size_t i = 0; i < lots.size() && budget_.spend(1); ++i) {
      Lot& lot = *lots[i];
      if (i > 0 && are_twins(lot, *lots[i - 1], group)) continue;
      const std::size_t maximum = std::min({wanted, lot.left, room_.empty() ? wanted : room_[lot.numa]});
      for (std::size_t count = maximum; count > 0 && (count == maximum || !only_most); --count) {
        const auto earlier_holder = std::exchange(holder_[lot.cell], group);
        const auto first = lot.units.end() - static_cast<std::ptrdiff_t>(lot.left);
        lot.left -= count;
        if (!room_.empty()) room_[lot.numa] -= count;
        if (fill(group, lots.subspan(i + 1), wanted - count)) {
          std::copy_n(first, count, std::back_inserter(assignment_[group / demand_.groups]));
          return true;
        }
        if (!room_.empty()) room_[lot.numa] += count;
        lot.left += count;
        holder_[lot.cell] = earlier_holder;
      }
    }
    return false;
  }

  [[nodiscard]] bool is_open(const Lot& lot, std::size_t group) const {
    return lot.left > 0 && !(holder_[lot.cell] && demand_.closes(*holder_[lot.cell], group));
  }

  [[nodiscard]] bool is_this_tasks(const Lot& lot, std::size_t group) const {
    return holder_[lot.cell] && *holder_[lot.cell] / demand_.groups == group / demand_.groups;
  }

  [[nodiscard]] bool are_twins(const Lot& a, const Lot& b, std::size_t group) const {
    return a.whole_cell && b.whole_cell && a.left == b.left && a.numa == b.numa &&
           is_this_tasks(a, group) == is_this_tasks(b, group);
  }

  // The roomiest cells come first, which is the right choice where groups must spread over cells.
  std::vector<std::vector<Lot*>> open_lots_by_area(std::size_t group) {
    std::vector<Lot*> open;
    Positions cell_left(demand_.positions);
    for (Lot& lot : lots_) {
      if (!is_open(lot, group)) continue;
      open.push_back(&lot);
      cell_left[lot.cell] += lot.left;
    }
    std::ranges::stable_sort(open, std::greater{}, [&](const Lot* lot) {
      return std::pair{cell_left[lot->cell], lot->left};
    });
    std::vector<std::vector<Lot*>> areas;
    std::map<std::size_t, std::size_t> position_of;
    for (Lot* lot : open) {
      const auto [entry, is_new] = position_of.emplace(lot->area, areas.size());
      (is_new ? areas.emplace_back() : areas[entry->second]).push_back(lot);
    }
    return areas;
  }

  // Equal for two states that differ only by swapping equal areas, cells or lots. Areas and cells nest, so a
  // state is a multiset of multisets of lots. With memory limits, every lot is different.
  [[nodiscard]] std::uint64_t fingerprint(std::size_t group) const {
    std::map<std::pair<bool, std::size_t>, std::uint64_t> bags;
    for (const Lot& lot : lots_) {
      const bool is_mine = is_this_tasks(lot, group);
      const bool is_lost = demand_.cell_per_task && holder_[lot.cell] && !is_mine;
      const std::uint64_t identity = room_.empty() ? 0 : mix(lot.units.front() + 1) + mix(~room_[lot.numa]);
      if (is_lost || lot.left == 0) continue;
      bags[{lot.whole_cell, lot.whole_cell ? lot.area : lot.cell}] +=
          mix(identity + 2 * lot.left + (is_mine ? 1 : 0));
    }
    std::uint64_t sum = mix(~group);
    for (const auto& [key, bag] : bags) sum += mix(bag + (key.first ? 1 : 0));
    return sum;
  }

  // Counting arguments that any arrangement of the remaining tasks must pass. `group` is a task's first.
  [[nodiscard]] bool counts_allow(std::size_t group) const {
    const std::size_t tasks = demand_.tasks - group / demand_.groups;
    const std::size_t wanted = tasks * demand_.per_task();
    const std::size_t cell_yield =
        (demand_.cell_per_task ? 1 : tasks) * (demand_.cell_per_group ? demand_.units : demand_.per_task());
    const bool groups_own_cells = demand_.cell_per_task && (demand_.cell_per_group || demand_.groups == 1);
    const auto yield = [&](const Lot& lot) {
      return is_open(lot, group) ? std::min({lot.left, cell_yield, room_.empty() ? wanted : room_[lot.numa]})
                                 : 0;
    };

    std::vector<Tally> areas(demand_.positions);
    for (const Lot& lot : lots_) areas[lot.area].add(yield(lot));
    std::size_t groups = 0;
    for (const Tally& area : areas) {
      if (area.units < demand_.units) continue;
      groups += std::min(area.units / demand_.units,
                         groups_own_cells ? area.lots / area.lots_for(demand_.units) : wanted);
    }
    if (groups < tasks * demand_.groups) return false;

    Positions by_cell(demand_.positions);
    Positions by_numa(demand_.positions);
    for (const Lot& lot : lots_) {
      const std::size_t useful = std::min(yield(lot), areas[lot.area].units / demand_.units * demand_.units);
      by_cell[lot.cell] += useful;
      by_numa[lot.numa] += useful;
    }
    Tally cells;
    for (const std::size_t units : by_cell) cells.add(std::min(units, cell_yield));
    std::size_t served = room_.empty() ? wanted : 0;
    for (std::size_t numa = 0; numa < room_.size(); ++numa) served += std::min(by_numa[numa], room_[numa]);
    const std::size_t cells_per_task = demand_.cell_per_group ? demand_.groups * cells.lots_for(demand_.units)
                                                              : cells.lots_for(demand_.per_task());
    return cells.units >= wanted && served >= wanted &&
           cells.lots >= cells_per_task * (demand_.cell_per_task ? tasks : 1);
  }

  const Demand& demand_;
  SearchBudget& budget_;
  std::vector<Lot> lots_;
  std::vector<std::optional<std::size_t>> holder_;  // for each cell, the last group to use it
  Positions room_;
  std::unordered_set<std::uint64_t> tried_;
  UnitsByTask assignment_;
};

}  // namespace

std::optional<UnitsByTask> assign(const UnitPool& pool, const Demand& demand, AssignmentStyle style,
                                  SearchBudget& budget) {
  if (pool.size() < demand.total()) return std::nullopt;
  auto assignment = assign_in_turn(pool, demand, style);
  const bool that_was_exact = !demand.cell_per_task && !demand.cell_per_group && demand.room.empty();
  if (assignment || that_was_exact || style.whole_tasks || budget.is_spent()) return assignment;
  return Search{pool, demand, budget}.run();
}

std::optional<UnitPool> first_fitting_zone(const PlanningInput& input, SearchBudget& budget) {
  for (UnitPool& zone : split_by(input.pool, &FreeUnit::zone)) {
    if (assign(zone, input.demand, {}, budget)) return std::move(zone);
  }
  return std::nullopt;
}

}  // namespace nodeward::planner
