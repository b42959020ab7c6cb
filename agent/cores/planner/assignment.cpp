#include "agent/cores/planner/assignment.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>

namespace nodeward::planner {
namespace {

using Positions = std::vector<std::size_t>;

// Part of the pool that a task had better not leave: a NUMA domain or a socket.
struct Region {
  Positions units;
  std::size_t tasks = 0;
  bool full = false;          // no further task fits in it
  std::vector<Region> parts;  // the sockets of a domain that has several
};

std::vector<Region> regions_by(const UnitPool& pool, const Positions& units, std::size_t FreeUnit::*field) {
  std::vector<Region> regions;
  for (const std::size_t unit : units) {
    // Units of one region mostly come together, so the search from the back is short.
    const auto found = std::find_if(regions.rbegin(), regions.rend(), [&](const Region& each) {
      return pool[each.units.front()].*field == pool[unit].*field;
    });
    (found != regions.rend() ? *found : regions.emplace_back()).units.push_back(unit);
  }
  return regions;
}

class Assigner {
 public:
  Assigner(const UnitPool& pool, const Demand& demand, AssignmentStyle style)
      : pool_(pool),
        demand_(demand),
        style_(style),
        all_(pool.size()),
        taken_(pool.size()),
        holder_(demand.positions),
        room_(demand.room),
        tasks_in_socket_(demand.positions) {
    std::iota(all_.begin(), all_.end(), 0);
    domains_ = regions_by(pool, all_, &FreeUnit::numa);
    for (Region& domain : domains_) {
      const auto is_elsewhere = [&](std::size_t unit) {
        return pool[unit].socket != pool[domain.units.front()].socket;
      };
      if (std::ranges::any_of(domain.units, is_elsewhere))
        domain.parts = regions_by(pool, domain.units, &FreeUnit::socket);
    }
  }

  std::optional<UnitsByTask> run() && {
    std::vector<Region> sockets;
    while (assignment_.size() < demand_.tasks) {
      if (place_in_one(domains_, false)) continue;
      if (style_.whole_tasks) return std::nullopt;
      if (sockets.empty()) sockets = regions_by(pool_, all_, &FreeUnit::socket);
      if (!place_in_one(sockets, true) && !place_task(roomiest_first(all_))) return std::nullopt;
    }
    return std::move(assignment_);
  }

 private:
  struct AssignmentStep {
    std::size_t unit;
    std::optional<std::size_t> earlier_holder;
  };

  bool place_in_one(std::vector<Region>& regions, bool across_domains) {
    const auto load = [&](const Region& region) {
      return std::tuple{region.full, region.tasks, tasks_in_socket_[pool_[region.units.front()].socket]};
    };
    while (true) {
      const auto region = style_.balanced ? std::ranges::min_element(regions, {}, load)
                                          : std::ranges::find(regions, false, &Region::full);
      if (region == regions.end() || region->full) return false;
      if (place_in_one(region->parts, false) ||
          (across_domains ? place_task(roomiest_first(region->units)) : place_task(region->units))) {
        ++region->tasks;
        return true;
      }
      region->full = true;
    }
  }

  // Taking from the roomiest domains first makes a task straddle few of them.
  [[nodiscard]] Positions roomiest_first(Positions units) const {
    std::erase_if(units,
                  [&](std::size_t unit) { return !is_usable(unit, assignment_.size() * demand_.groups); });
    Positions left(demand_.positions);
    for (const std::size_t unit : units) ++left[pool_[unit].numa];
    std::ranges::stable_sort(units, std::greater{}, [&](std::size_t unit) { return left[pool_[unit].numa]; });
    return units;
  }

  bool place_task(std::span<const std::size_t> candidates) {
    steps_.clear();
    for (std::size_t group = 0; group < demand_.groups; ++group) {
      if (!place_group(candidates, assignment_.size() * demand_.groups + group)) {
        undo_to(0);
        return false;
      }
    }
    ++tasks_in_socket_[pool_[steps_.front().unit].socket];
    Positions& units = assignment_.emplace_back();
    for (const AssignmentStep& step : steps_) units.push_back(step.unit);
    return true;
  }

  bool place_group(std::span<const std::size_t> candidates, std::size_t group) {
    const std::size_t mark = steps_.size();
    std::optional<std::size_t> failed_area;
    for (std::size_t first = 0; first < candidates.size(); ++first) {
      const std::size_t area = pool_[candidates[first]].area;
      if (area == failed_area || !is_usable(candidates[first], group)) continue;
      for (const std::size_t unit : candidates.subspan(first)) {
        if (pool_[unit].area == area && is_usable(unit, group)) take(unit, group);
        if (steps_.size() - mark == demand_.units) return true;
      }
      undo_to(mark);
      failed_area = area;
    }
    return false;
  }

  [[nodiscard]] bool is_usable(std::size_t unit, std::size_t group) const {
    if (taken_[unit]) return false;
    const auto& holder = holder_[pool_[unit].cell];
    return !(holder && demand_.closes(*holder, group)) && (room_.empty() || room_[pool_[unit].numa] > 0);
  }

  void take(std::size_t unit, std::size_t group) {
    taken_[unit] = true;
    steps_.push_back({unit, std::exchange(holder_[pool_[unit].cell], group)});
    if (!room_.empty()) --room_[pool_[unit].numa];
  }

  void undo_to(std::size_t mark) {
    for (; steps_.size() > mark; steps_.pop_back()) {
      const auto& [unit, earlier_holder] = steps_.back();
      taken_[unit] = false;
      holder_[pool_[unit].cell] = earlier_holder;
      if (!room_.empty()) ++room_[pool_[unit].numa];
    }
  }

  const UnitPool& pool_;
  const Demand& demand_;
  AssignmentStyle style_;
  Positions all_;
  std::vector<Region> domains_;
  std::vector<bool> taken_;
  std::vector<std::optional<std::size_t>> holder_;  // for each cell, the last group that used it
  Positions room_;
  Positions tasks_in_socket_;
  std::vector<AssignmentStep> steps_;  // of the task being placed
  UnitsByTask assignment_;
};

}  // namespace

std::optional<UnitsByTask> assign_in_turn(const UnitPool& pool, const Demand& demand, AssignmentStyle style) {
  if (pool.size() < demand.total()) return std::nullopt;
  return Assigner{pool, demand, style}.run();
}

}  // namespace nodeward::planner
