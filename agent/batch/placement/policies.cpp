#include "agent/batch/placement/policies.hpp"

#include <algorithm>
#include <tuple>

namespace nodeward::placement {
namespace {

using Counts = std::vector<std::int64_t>;

Counts capacities_of(std::span<const Room> rooms, std::span<const std::size_t> positions) {
  Counts capacities;
  capacities.reserve(positions.size());
  for (const std::size_t position : positions) capacities.push_back(rooms[position].capacity);
  return capacities;
}

// Turns capacities into shares: each takes all that it can, and leaves `min_each` for those after it.
void fill_in_order(Counts& counts, std::int64_t wanted, std::int64_t min_each) {
  auto later = static_cast<std::int64_t>(counts.size());
  for (std::int64_t& count : counts) {
    count = std::min(count, wanted - --later * min_each);
    wanted -= count;
  }
}

// Turns capacities into the most even shares.
void level_out(Counts& counts, std::int64_t wanted) {
  std::ranges::sort(counts);
  auto left = static_cast<std::int64_t>(counts.size());
  for (std::int64_t& count : counts) {
    count = std::min(count, wanted / left--);
    wanted -= count;
  }
}

// Finds the earliest rooms that can hold these shares. Each room gets the largest share that it can hold,
// which never leaves another share without a room.
Portions assign_to_rooms(std::span<const Room> rooms, Counts shares) {
  std::ranges::sort(shares);
  Portions portions;
  portions.reserve(shares.size());
  for (const Room& room : rooms) {
    if (shares.empty()) break;
    if (room.capacity < shares.front()) continue;
    const auto share = std::ranges::upper_bound(shares, room.capacity) - 1;
    portions.push_back({room.id, *share});
    shares.erase(share);
  }
  return portions;
}

std::size_t max_rooms_for(std::int64_t wanted, Limits limits) {
  return std::min(limits.max_rooms, static_cast<std::size_t>(wanted / limits.min_each));
}

bool can_be_even(std::span<const Room> rooms, std::span<const std::size_t> positions, std::int64_t wanted) {
  const std::int64_t each = wanted / std::ssize(positions);
  const auto holds_more = [&](std::size_t position) { return rooms[position].capacity > each; };
  // The smallest is the last, or else the first room.
  return rooms[positions.front()].capacity >= each && rooms[positions.back()].capacity >= each &&
         std::ranges::count_if(positions, holds_more) >= wanted % std::ssize(positions);
}

}  // namespace

void sort_rooms(std::span<Room> rooms, RoomOrder room_order) {
  const auto sign = static_cast<std::int64_t>(room_order);
  std::ranges::stable_sort(rooms, {}, [&](const Room& room) {
    return std::tuple{!room.is_first, -room.preference, sign * room.free};
  });
}

std::vector<std::size_t> largest_rooms(std::span<const Room> rooms, std::int64_t minimum) {
  std::vector<std::size_t> positions;
  positions.reserve(rooms.size());
  for (std::size_t position = 0; position < rooms.size(); ++position) {
    if (rooms[position].capacity >= minimum) {
      positions.push_back(position);
    } else if (rooms[position].is_first) {
      return {};
    }
  }
  std::ranges::sort(positions, {}, [&](std::size_t position) {
    return std::tuple{!rooms[position].is_first, -rooms[position].capacity, position};
  });
  return positions;
}

std::size_t fewest_rooms(std::span<const Room> rooms, std::span<const std::size_t> largest,
                         std::int64_t wanted) {
  for (std::size_t i = 0; i < largest.size(); ++i) {
    wanted -= rooms[largest[i]].capacity;
    if (wanted <= 0) return i + 1;
  }
  return 0;
}

Portions first_fit(std::span<const Room> rooms, std::int64_t wanted, Limits limits) {
  // `reserve` always has enough rooms for what is left to place. An earlier room can replace its smallest
  // one.
  std::vector<std::size_t> reserve = largest_rooms(rooms, limits.min_each);
  reserve.resize(std::min(reserve.size(), max_rooms_for(wanted, limits)));
  std::vector<bool> is_in_reserve(rooms.size());
  std::int64_t spare = -wanted;
  for (const std::size_t position : reserve) {
    is_in_reserve[position] = true;
    spare += rooms[position].capacity;
  }
  if (spare < 0) return {};

  std::vector<std::size_t> chosen;
  for (std::int64_t position_of_next = 0, left = wanted; left > 0; ++position_of_next) {
    const auto position = static_cast<std::size_t>(position_of_next);
    if (!is_in_reserve[position]) {
      while (reserve.back() < position) reserve.pop_back();
      const std::int64_t loss = rooms[reserve.back()].capacity - rooms[position].capacity;
      if (rooms[position].capacity < limits.min_each || loss > spare) continue;
      spare -= loss;
      is_in_reserve[reserve.back()] = false;
      reserve.pop_back();
    }
    chosen.push_back(position);
    left -= rooms[position].capacity;
  }
  Counts shares = capacities_of(rooms, chosen);
  fill_in_order(shares, wanted, limits.min_each);
  Portions portions;
  for (std::size_t i = 0; i < chosen.size(); ++i) portions.push_back({rooms[chosen[i]].id, shares[i]});
  return portions;
}

Portions balance(std::span<const Room> rooms, std::int64_t wanted, Limits limits) {
  const std::vector<std::size_t> largest = largest_rooms(rooms, 1);
  const std::size_t fewest = fewest_rooms(rooms, largest, wanted);
  const std::size_t maximum = std::min(largest.size(), max_rooms_for(wanted, limits));
  if (fewest == 0 || fewest > maximum) return {};
  std::size_t count = fewest;
  while (count <= maximum && !can_be_even(rooms, std::span{largest}.first(count), wanted)) ++count;
  Counts shares = capacities_of(rooms, std::span{largest}.first(count <= maximum ? count : fewest));
  level_out(shares, wanted);
  return assign_to_rooms(rooms, std::move(shares));
}

Portions compact(std::span<const Room> rooms, std::int64_t wanted, Limits limits) {
  const std::vector<std::size_t> largest = largest_rooms(rooms, limits.min_each);
  const std::size_t fewest = fewest_rooms(rooms, largest, wanted);
  if (fewest == 0 || fewest > max_rooms_for(wanted, limits)) return {};
  Counts shares = capacities_of(rooms, std::span{largest}.first(fewest));
  std::ranges::sort(shares, std::greater{});
  fill_in_order(shares, wanted, limits.min_each);
  Portions portions = assign_to_rooms(rooms, std::move(shares));
  std::ranges::stable_sort(portions.begin() + (rooms.front().is_first ? 1 : 0), portions.end(),
                           std::greater{}, &Portion::count);
  return portions;
}

}  // namespace nodeward::placement
