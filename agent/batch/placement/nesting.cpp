#include "agent/batch/placement/nesting.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "agent/base/text.hpp"

namespace nodeward::placement {
namespace {

using Positions = std::vector<std::size_t>;

constexpr std::int64_t kSearchWork = 6000;  // units looked at: about half a millisecond
constexpr std::size_t kMaxUnitsToEnumerate = 10;

// A unit that has no parent at some level counts as its own parent there.
struct Branch {
  Room room;  // its id is its position in its level
  std::size_t unit = 0;
  std::size_t parent = 0;
  Positions children;
};

class NestedSearch {
 public:
  NestedSearch(const Snapshot& snapshot, std::span<const Room> finest, std::size_t level, Limits limits)
      : levels_(snapshot.unit_types.size()), level_(level), limits_(limits) {
    for (const Room& room : finest) {
      levels_[0].push_back({room, room.id});
      levels_[0].back().room.id = levels_[0].size() - 1;
    }
    for (std::size_t above = 1; above < levels_.size(); ++above) add_level(snapshot, above);
  }

  UnitChoice run(std::int64_t wanted) {
    // The job's limits matter more than compactness at the levels above them, so those levels are given up
    // one by one.
    for (std::size_t top = levels_.size(); top-- > level_;) {
      Positions all(levels_[top].size());
      std::iota(all.begin(), all.end(), std::size_t{0});
      work_left_ = kSearchWork;
      UnitChoice choice = choose(top, all, wanted);
      for (Portion& portion : choice.portions) portion.room = levels_[0][portion.room].unit;
      if (!choice.portions.empty()) return choice;
    }
    return {};
  }

 private:
  // One level's search for the best set of a given size.
  struct SetSearch {
    std::size_t level = 0;
    std::int64_t wanted = 0;
    std::vector<Room> rooms;  // the first room is in every set
    Positions best_set;       // positions in `rooms`
    UnitChoice best;
  };

  void add_level(const Snapshot& snapshot, std::size_t level) {
    std::vector<std::pair<std::size_t, std::size_t>> by_parent;
    for (const Branch& child : levels_[level - 1])
      by_parent.emplace_back(enclosing_unit(snapshot, child.unit, level), child.room.id);
    std::ranges::sort(by_parent);
    std::vector<Branch>& parents = levels_[level];
    for (const auto& [unit, position] : by_parent) {
      Branch& child = levels_[level - 1][position];
      if (parents.empty() || parents.back().unit != unit) parents.push_back({{.id = parents.size()}, unit});
      Room& room = parents.back().room;
      if (child.room.capacity >= limits_at(level - 1).min_each) room.capacity += child.room.capacity;
      room.free += child.room.free;
      room.preference = std::max(room.preference, child.room.preference);
      room.is_first |= child.room.is_first;
      child.parent = room.id;
      parents.back().children.push_back(position);
    }
  }

  [[nodiscard]] Limits limits_at(std::size_t level) const { return level == level_ ? limits_ : Limits{}; }

  // The cost is the number of units at each level, coarsest first. Ties go by crossing pairs, preference and
  // free slots, the job's own level first.
  [[nodiscard]] UnitChoice with_cost(Portions portions) const {
    const std::size_t depth = levels_.size();
    std::vector<std::int64_t> cost(3 * depth + 2);
    Portions shares = portions;
    for (std::size_t level = 0; level < depth; ++level) {
      const std::size_t turn = level == level_ ? 0 : level + (level < level_ ? 1 : 0);
      Portions above;
      std::ranges::sort(shares, {}, &Portion::room);
      for (auto share = shares.begin(); share != shares.end();) {
        const Branch& branch = levels_[level][share->room];
        std::int64_t count = 0;
        for (; share != shares.end() && share->room == branch.room.id; ++share) count += share->count;
        ++cost[depth - 1 - level];
        cost[depth + turn] -= count * count;
        cost[2 * depth] -= branch.room.preference;
        cost[2 * depth + 1 + turn] += branch.room.free;
        cost.back() += static_cast<std::int64_t>(branch.unit);
        above.push_back({branch.parent, count});
      }
      shares = std::move(above);
    }
    return {std::move(portions), std::move(cost)};
  }

  UnitChoice choose(std::size_t level, const Positions& candidates, std::int64_t wanted) {
    SetSearch search{level, wanted};
    search.rooms.reserve(candidates.size());
    for (const std::size_t position : candidates) search.rooms.push_back(levels_[level][position].room);
    work_left_ -= std::ssize(candidates);
    sort_rooms(search.rooms, RoomOrder::least_free);
    Portions portions = compact(search.rooms, wanted, limits_at(level));
    if (level == 0 || portions.empty()) return with_cost(std::move(portions));

    const std::size_t size = portions.size();
    if (size > 1) try_large_children(search, size);
    if (size > 1 && candidates.size() > kMaxUnitsToEnumerate) {
      try_swaps(search);
    } else {
      try_every_set(search, size);
    }
    return std::move(search.best);
  }

  UnitChoice fill(std::size_t level, std::vector<Room> set, std::int64_t wanted) {
    // Equal children then come from the largest parent, and few pairs cross this level.
    std::ranges::sort(set, {}, [](const Room& room) {
      return std::tuple{!room.is_first, -room.capacity, room.id};
    });
    if (limits_at(level).min_each == 1) {
      Positions children;
      for (const Room& room : set)
        std::ranges::copy(levels_[level][room.id].children, std::back_inserter(children));
      return choose(level - 1, children, wanted);
    }
    Portions portions;
    for (const Portion& share : compact(set, wanted, limits_)) {
      std::ranges::copy(choose(level - 1, levels_[level][share.room].children, share.count).portions,
                        std::back_inserter(portions));
    }
    return with_cost(std::move(portions));
  }

  // True if it is the best so far.
  bool try_set(SetSearch& search, const Positions& positions) {
    std::vector<Room> set;
    std::int64_t capacity = 0;
    for (const std::size_t position : positions) {
      if (search.rooms[position].capacity < limits_at(search.level).min_each) return false;
      set.push_back(search.rooms[position]);
      capacity += set.back().capacity;
    }
    --work_left_;
    if (capacity < search.wanted || (search.rooms[0].is_first && positions[0] != 0)) return false;
    UnitChoice choice = fill(search.level, std::move(set), search.wanted);
    if (choice.portions.empty() || (!search.best.portions.empty() && choice.cost >= search.best.cost))
      return false;
    search.best = std::move(choice);
    search.best_set = positions;
    return true;
  }

  // The largest units; then those with the most room in children above some size, for a few sizes.
  void try_large_children(SetSearch& search, std::size_t size) {
    const std::vector<Branch>& below = levels_[search.level - 1];
    const auto children = [&](std::size_t position) -> const Positions& {
      return levels_[search.level][search.rooms[position].id].children;
    };
    Positions positions = largest_rooms(search.rooms, limits_at(search.level).min_each);
    Positions set{positions.begin(), positions.begin() + static_cast<std::ptrdiff_t>(size)};
    try_set(search, set);
    std::int64_t largest = 0;
    for (const std::size_t position : positions) {
      for (const std::size_t child : children(position))
        largest = std::max(largest, below[child].room.capacity);
    }
    std::vector<std::int64_t> worth(search.rooms.size());
    for (const std::int64_t eighths : {7, 6, 4, 2}) {
      for (const std::size_t position : positions) {
        worth[position] = 0;
        for (const std::size_t child : children(position))
          worth[position] += std::max<std::int64_t>(0, 8 * below[child].room.capacity - eighths * largest);
      }
      std::ranges::stable_sort(positions, {}, [&](std::size_t position) {
        return std::pair{!search.rooms[position].is_first, -worth[position]};
      });
      std::copy_n(positions.begin(), size, set.begin());
      if (work_left_ > 0) try_set(search, set);
    }
  }

  void try_swaps(SetSearch& search) {
    for (bool has_improved = true; has_improved;) {
      has_improved = false;
      for (std::size_t member = search.best_set.size(); member-- > 0;) {
        for (std::size_t position = 0; position < search.rooms.size() && work_left_ > 0; ++position) {
          if (contains(search.best_set, position)) continue;
          Positions set = search.best_set;
          set[member] = position;
          has_improved |= try_set(search, set);
        }
      }
    }
  }

  // Every set of one unit is tried, whatever the budget, because together they look at each child only once.
  void try_every_set(SetSearch& search, std::size_t size) {
    Positions set(size);
    std::iota(set.begin(), set.end(), std::size_t{0});
    while (size == 1 || work_left_ > 0) {
      try_set(search, set);
      std::size_t moved = size;
      while (moved > 0 && set[moved - 1] == search.rooms.size() - size + moved - 1) --moved;
      if (moved == 0) return;
      std::iota(set.begin() + static_cast<std::ptrdiff_t>(moved - 1), set.end(), set[moved - 1] + 1);
    }
  }

  std::vector<std::vector<Branch>> levels_;  // finest first
  std::size_t level_;
  Limits limits_;
  std::int64_t work_left_ = 0;
};

}  // namespace

UnitChoice compact_nested(const Snapshot& snapshot, std::span<const Room> finest, std::int64_t wanted,
                          std::size_t level, Limits limits) {
  return NestedSearch{snapshot, finest, level, limits}.run(wanted);
}

std::size_t enclosing_unit(const Snapshot& snapshot, std::size_t unit, std::size_t level) {
  for (auto parent = snapshot.units[unit].parent; parent && snapshot.units[*parent].level <= level;
       parent = snapshot.units[unit].parent)
    unit = *parent;
  return unit;
}

}  // namespace nodeward::placement
