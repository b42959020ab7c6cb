#include "agent/affinity/assignment.hpp"

#include <algorithm>
#include <span>

namespace nodeward::affinity {
namespace {

using Places = std::vector<std::size_t>;

class Assigner {
 public:
  Assigner(const Pool& pool, const Demand& demand)
      : pool_(pool),
        demand_(demand),
        taken_(pool.size()),
        holder_(demand.places),
        room_(demand.room),
        tasks_in_socket_(demand.places) {
    std::vector<std::optional<std::size_t>> place_of(demand.places);
    for (std::size_t unit = 0; unit < pool.size(); ++unit) {
      auto& place = place_of[pool[unit].numa];
      if (!place) {
        place = domains_.size();
        domains_.emplace_back();
      }
      domains_[*place].units.push_back(unit);
    }
  }

  std::optional<Assignment> run(Style style) && {
    while (assignment_.size() < demand_.tasks) {
      if (!place_whole(style.balanced) && (style.whole_tasks || !place_across())) return std::nullopt;
    }
    return std::move(assignment_);
  }

 private:
  struct Domain {
    Places units;
    std::size_t tasks = 0;
    bool full = false;  // no further task fits in it whole
  };
  struct Step {
    std::size_t unit;
    std::optional<std::size_t> earlier_holder;
  };

  bool place_whole(bool balanced) {
    const auto load = [&](const Domain& domain) {
      return std::tuple{domain.full, domain.tasks, tasks_in_socket_[pool_[domain.units.front()].socket]};
    };
    while (true) {
      const auto domain = balanced ? std::ranges::min_element(domains_, {}, load)
                                   : std::ranges::find(domains_, false, &Domain::full);
      if (domain == domains_.end() || domain->full) return false;
      if (place_task(domain->units)) {
        ++domain->tasks;
        ++tasks_in_socket_[pool_[domain->units.front()].socket];
        return true;
      }
      domain->full = true;
    }
  }

  // Taking from the roomiest domains first makes the task straddle few of them.
  bool place_across() {
    std::vector<Places> left;
    for (const Domain& domain : domains_) {
      std::ranges::copy_if(domain.units, std::back_inserter(left.emplace_back()),
                           [&](std::size_t unit) { return !taken_[unit]; });
    }
    std::ranges::stable_sort(left, std::greater{}, &Places::size);
    Places units;
    for (const Places& each : left) units.insert(units.end(), each.begin(), each.end());
    return place_task(units);
  }

  bool place_task(std::span<const std::size_t> candidates) {
    steps_.clear();
    for (std::size_t group = 0; group < demand_.groups; ++group) {
      if (!place_group(candidates, assignment_.size() * demand_.groups + group)) {
        undo_to(0);
        return false;
      }
    }
    Places& units = assignment_.emplace_back();
    for (const Step& step : steps_) units.push_back(step.unit);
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

  const Pool& pool_;
  const Demand& demand_;
  std::vector<Domain> domains_;
  std::vector<bool> taken_;
  std::vector<std::optional<std::size_t>> holder_;  // for each cell, the last group to use it
  Places room_;
  Places tasks_in_socket_;
  std::vector<Step> steps_;  // of the task being placed
  Assignment assignment_;
};

}  // namespace

std::optional<Assignment> assign_in_turn(const Pool& pool, const Demand& demand, Style style) {
  if (pool.size() < demand.total()) return std::nullopt;
  return Assigner{pool, demand}.run(style);
}

}  // namespace nodeward::affinity
