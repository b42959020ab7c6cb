#include "agent/cores/planner/packing.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "agent/cores/planner/search.hpp"

namespace nodeward::planner {
namespace {

using Positions = std::vector<std::size_t>;
using Test = std::function<bool(const UnitPool&)>;

// The pool's units, in its order, whose field is among `values`.
UnitPool only(const UnitPool& pool, std::size_t FreeUnit::*field, const Positions& values,
              std::size_t positions) {
  std::vector<bool> wanted(positions);
  for (const std::size_t value : values) wanted[value] = true;
  UnitPool part;
  std::ranges::copy_if(pool, std::back_inserter(part),
                       [&](const FreeUnit& unit) { return wanted[unit.*field]; });
  return part;
}

class Packer {
 public:
  explicit Packer(const Demand& demand) : demand_(demand), cell_counts_(demand.positions) {}

  UnitPool run(const UnitPool& pool) {
    const Test fits_here = [this](const UnitPool& part) { return fits(part); };
    const std::vector<UnitPool> domains = split_by(pool, &FreeUnit::numa);
    if (const auto one = std::ranges::find_if(domains, fits_here); one != domains.end()) {
      if (auto closer = in_one_cache_or_socket(domains)) return std::move(*closer);
      return fewest(fewest(*one, &FreeUnit::socket, fits_here), &FreeUnit::l3, fits_here);
    }

    UnitPool best = fewest(pool, &FreeUnit::numa, fits_here);
    std::size_t count = split_by(best, &FreeUnit::numa).size();
    while (const auto better = count > 2 ? choose_domains(pool, count - 1) : std::nullopt) {
      best = *better;
      count = split_by(best, &FreeUnit::numa).size();
    }
    style_.whole_tasks = true;
    const auto whole = choose_domains(pool, count);
    style_.whole_tasks = whole.has_value();

    const UnitPool sockets = fewest(pool, &FreeUnit::socket, [&](const UnitPool& part) {
      return choose_domains(part, count).has_value();
    });
    // If the search budget runs out, the best choice so far is used.
    return fewest(choose_domains(sockets, count).value_or(whole.value_or(best)), &FreeUnit::l3, fits_here);
  }

 private:
  bool fits(const UnitPool& pool) {
    if (yield_of(pool) < demand_.total()) return false;
    budget_.spend(demand_.positions);
    return assign(pool, demand_, style_, budget_).has_value();
  }

  std::optional<UnitPool> in_one_cache_or_socket(const std::vector<UnitPool>& domains) {
    std::optional<UnitPool> one_socket;
    for (const UnitPool& domain : domains) {
      for (const UnitPool& socket : split_by(domain, &FreeUnit::socket)) {
        if (!fits(socket)) continue;
        for (const UnitPool& cache : split_by(socket, &FreeUnit::l3)) {
          if (fits(cache)) return cache;
        }
        if (!one_socket)
          one_socket = fewest(socket, &FreeUnit::l3, [this](const UnitPool& part) { return fits(part); });
      }
    }
    return one_socket;
  }

  // Greedy: the first part that passes alone; else the largest parts until they pass, less any not needed.
  UnitPool fewest(const UnitPool& pool, std::size_t FreeUnit::*field, const Test& passes) const {
    std::vector<UnitPool> parts = split_by(pool, field);
    const auto passes_alone = [&](const UnitPool& part) {
      return part.size() >= demand_.total() && passes(part);
    };
    if (const auto one = std::ranges::find_if(parts, passes_alone); one != parts.end()) return *one;

    std::ranges::stable_sort(parts, std::greater{}, &UnitPool::size);
    Positions chosen;
    std::size_t units = 0;
    const auto enough = [&] {
      return units >= demand_.total() && passes(only(pool, field, chosen, demand_.positions));
    };
    while (chosen.size() < parts.size() && !enough()) {
      units += parts[chosen.size()].size();
      chosen.push_back(parts[chosen.size()].front().*field);
    }
    for (std::size_t i = chosen.size(); i-- > 0;) {
      const Positions with_it = chosen;
      chosen.erase(chosen.begin() + static_cast<std::ptrdiff_t>(i));
      units -= parts[i].size();
      if (enough()) continue;
      chosen = with_it;
      units += parts[i].size();
    }
    return only(pool, field, chosen, demand_.positions);
  }

  // An upper bound on the units that the part can give, whatever else is chosen with it. Counting is far
  // cheaper than trying, and rules out nearly all choices that would fail.
  [[nodiscard]] std::size_t yield_of(const UnitPool& part) {
    if (!demand_.cell_per_task) return part.size();
    std::size_t units = 0;
    for (const FreeUnit& unit : part) units += ++cell_counts_[unit.cell] <= demand_.per_task() ? 1U : 0U;
    for (const FreeUnit& unit : part) cell_counts_[unit.cell] = 0;
    return units;
  }

  // Tighter, for a part that is one domain.
  [[nodiscard]] std::size_t yield_of(const UnitPool& domain, const Positions& area_sizes) {
    std::size_t units = 0;
    for (const UnitPool& area : split_by(domain, &FreeUnit::area)) {
      const bool lies_inside = area.size() == area_sizes[area.front().area];
      units += lies_inside ? area.size() / demand_.units * demand_.units : area.size();
    }
    units = std::min(units, yield_of(domain));
    if (!demand_.room.empty()) units = std::min(units, demand_.room[domain.front().numa]);
    return style_.whole_tasks ? units / demand_.per_task() * demand_.per_task() : units;
  }

  // Whether no `count` domains hold enough cells for each task to have its own.
  [[nodiscard]] bool lacks_cells(const UnitPool& pool, std::size_t count) const {
    if (!demand_.cell_per_task) return false;
    std::size_t largest_cell = 1;
    std::size_t max_cells = 0;
    for (const UnitPool& cell : split_by(pool, &FreeUnit::cell))
      largest_cell = std::max(largest_cell, cell.size());
    for (const UnitPool& domain : split_by(pool, &FreeUnit::numa))
      max_cells = std::max(max_cells, split_by(domain, &FreeUnit::cell).size());
    return count * max_cells < demand_.tasks * ((demand_.per_task() + largest_cell - 1) / largest_cell);
  }

  // The first choice of at most `count` domains, in the pool's order, that fits. Exhaustive.
  std::optional<UnitPool> choose_domains(const UnitPool& pool, std::size_t count) {
    if (yield_of(pool) < demand_.total()) return std::nullopt;
    Positions area_sizes(demand_.positions);
    for (const FreeUnit& unit : pool) ++area_sizes[unit.area];
    DomainChoice choice{pool};
    for (const UnitPool& domain : split_by(pool, &FreeUnit::numa)) {
      choice.domains.push_back(domain.front().numa);
      choice.yields.push_back(yield_of(domain, area_sizes));
    }
    if (demand_.per_task() > 1 && lacks_cells(pool, count)) return std::nullopt;
    return extend(choice, 0, std::min(count, choice.domains.size()), 0);
  }

  struct DomainChoice {
    const UnitPool& pool;
    Positions domains;
    Positions yields;
    Positions chosen;
  };

  std::optional<UnitPool> extend(DomainChoice& choice, std::size_t next, std::size_t more,
                                 std::size_t yield) {
    if (more == 0) {
      if (yield < demand_.total()) return std::nullopt;
      UnitPool part = only(choice.pool, &FreeUnit::numa, choice.chosen, demand_.positions);
      return fits(part) ? std::optional{std::move(part)} : std::nullopt;
    }
    for (; next + more <= choice.domains.size() && budget_.spend(choice.domains.size()); ++next) {
      Positions best{choice.yields.begin() + static_cast<std::ptrdiff_t>(next), choice.yields.end()};
      const auto best_end = best.begin() + static_cast<std::ptrdiff_t>(more);
      std::nth_element(best.begin(), best_end - 1, best.end(), std::greater{});
      if (std::accumulate(best.begin(), best_end, yield) < demand_.total()) break;
      choice.chosen.push_back(choice.domains[next]);
      if (auto found = extend(choice, next + 1, more - 1, yield + choice.yields[next])) return found;
      choice.chosen.pop_back();
    }
    return std::nullopt;
  }

  const Demand& demand_;
  Positions cell_counts_;  // all zero between calls
  AssignmentStyle style_;
  SearchBudget budget_;
};

}  // namespace

UnitPool pack(const UnitPool& pool, const Demand& demand) { return Packer{demand}.run(pool); }

}  // namespace nodeward::planner
