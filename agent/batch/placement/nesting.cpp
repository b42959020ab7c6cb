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

// A unit that has no parent at some level stands for one itself.
struct Branch {
  Room room;  // its id is its place in its level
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
    // The limits outrank the levels above theirs, which are given up one by one.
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
  struct Contest {
    std::size_t level = 0;
    std::int64_t wanted = 0;
    std::vector<Room> rooms;  // the first room is in every set
    Positions best_set;       // places in `rooms`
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

  // Counts of units, coarsest first; then pairs, preference and free slots, the job's own level first.
  [[nodiscard]] UnitChoice priced(Portions portions) const {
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
    Contest contest{level, wanted};
    contest.rooms.reserve(candidates.size());
    for (const std::size_t position : candidates) contest.rooms.push_back(levels_[level][position].room);
    work_left_ -= std::ssize(candidates);
    sort_rooms(contest.rooms, RoomOrder::least_free);
    Portions portions = compact(contest.rooms, wanted, limits_at(level));
    if (level == 0 || portions.empty()) return priced(std::move(portions));

    const std::size_t size = portions.size();
    if (size > 1) try_large_children(contest, size);
    if (size > 1 && candidates.size() > kMaxUnitsToEnumerate) {
      try_swaps(contest);
    } else {
      try_every_set(contest, size);
    }
    return std::move(contest.best);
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
    return priced(std::move(portions));
  }

  // True if it is the best so far.
  bool try_set(Contest& contest, const Positions& positions) {
    std::vector<Room> set;
    std::int64_t capacity = 0;
    for (const std::size_t position : positions) {
      if (contest.rooms[position].capacity < limits_at(contest.level).min_each) return false;
      set.push_back(contest.rooms[position]);
      capacity += set.back().capacity;
    }
    --work_left_;
    if (capacity < contest.wanted || (contest.rooms[0].is_first && positions[0] != 0)) return false;
    UnitChoice choice = fill(contest.level, std::move(set), contest.wanted);
    if (choice.portions.empty() || (!contest.best.portions.empty() && choice.cost >= contest.best.cost))
      return false;
    contest.best = std::move(choice);
    contest.best_set = positions;
    return true;
  }

  // The largest units; then those with the most room in children above some size, for a few sizes.
  void try_large_children(Contest& contest, std::size_t size) {
    const std::vector<Branch>& below = levels_[contest.level - 1];
    const auto children = [&](std::size_t position) -> const Positions& {
      return levels_[contest.level][contest.rooms[position].id].children;
    };
    Positions positions = largest_rooms(contest.rooms, limits_at(contest.level).min_each);
    Positions set{positions.begin(), positions.begin() + static_cast<std::ptrdiff_t>(size)};
    try_set(contest, set);
    std::int64_t largest = 0;
    for (const std::size_t position : positions) {
      for (const std::size_t child : children(position))
        largest = std::max(largest, below[child].room.capacity);
    }
    std::vector<std::int64_t> worth(contest.rooms.size());
    for (const std::int64_t eighths : {7, 6, 4, 2}) {
      for (const std::size_t position : positions) {
        worth[position] = 0;
        for (const std::size_t child : children(position))
          worth[position] += std::max<std::int64_t>(0, 8 * below[child].room.capacity - eighths * largest);
      }
      std::ranges::stable_sort(positions, {}, [&](std::size_t position) {
        return std::pair{!contest.rooms[position].is_first, -worth[position]};
      });
      std::copy_n(positions.begin(), size, set.begin());
      if (work_left_ > 0) try_set(contest, set);
    }
  }

  void try_swaps(Contest& contest) {
    for (bool has_improved = true; has_improved;) {
      has_improved = false;
      for (std::size_t member = contest.best_set.size(); member-- > 0;) {
        for (std::size_t position = 0; position < contest.rooms.size() && work_left_ > 0; ++position) {
          if (contains(contest.best_set, position)) continue;
          Positions set = contest.best_set;
          set[member] = position;
          has_improved |= try_set(contest, set);
        }
      }
    }
  }

  // Sets of one are all tried whatever the budget, for together they look at each child once.
  void try_every_set(Contest& contest, std::size_t size) {
    Positions set(size);
    std::iota(set.begin(), set.end(), std::size_t{0});
    while (size == 1 || work_left_ > 0) {
      try_set(contest, set);
      std::size_t moved = size;
      while (moved > 0 && set[moved - 1] == contest.rooms.size() - size + moved - 1) --moved;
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
