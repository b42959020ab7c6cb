#include "agent/batch/placement/policies.hpp"

#include <algorithm>
#include <tuple>

namespace nodeward::placement {
namespace {

using Counts = std::vector<std::int64_t>;

Counts capacities_of(std::span<const Room> rooms, std::span<const std::size_t> places) {
  Counts capacities;
  capacities.reserve(places.size());
  for (const std::size_t place : places) capacities.push_back(rooms[place].capacity);
  return capacities;
}

// Turns capacities into shares: each takes all that it can, and leaves `least_each` for those after it.
void pour(Counts& counts, std::int64_t wanted, std::int64_t least_each) {
  auto later = static_cast<std::int64_t>(counts.size());
  for (std::int64_t& count : counts) {
    count = std::min(count, wanted - --later * least_each);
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

// Finds the earliest rooms that hold these shares. Giving each room the largest share that it can hold never
// strands another share.
Portions seat(std::span<const Room> rooms, Counts shares) {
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

std::size_t most_rooms_for(std::int64_t wanted, Limits limits) {
  return std::min(limits.most_rooms, static_cast<std::size_t>(wanted / limits.least_each));
}

bool can_be_even(std::span<const Room> rooms, std::span<const std::size_t> places, std::int64_t wanted) {
  const std::int64_t each = wanted / std::ssize(places);
  const auto holds_more = [&](std::size_t place) { return rooms[place].capacity > each; };
  // The smallest is the last, or else the first room.
  return rooms[places.front()].capacity >= each && rooms[places.back()].capacity >= each &&
         std::ranges::count_if(places, holds_more) >= wanted % std::ssize(places);
}

}  // namespace

void sort_rooms(std::span<Room> rooms, Wish wish) {
  const auto sign = static_cast<std::int64_t>(wish);
  std::ranges::stable_sort(rooms, {}, [&](const Room& room) {
    return std::tuple{!room.is_first, -room.preference, sign * room.free};
  });
}

std::vector<std::size_t> largest_rooms(std::span<const Room> rooms, std::int64_t least) {
  std::vector<std::size_t> places;
  places.reserve(rooms.size());
  for (std::size_t place = 0; place < rooms.size(); ++place) {
    if (rooms[place].capacity >= least) {
      places.push_back(place);
    } else if (rooms[place].is_first) {
      return {};
    }
  }
  std::ranges::sort(places, {}, [&](std::size_t place) {
    return std::tuple{!rooms[place].is_first, -rooms[place].capacity, place};
  });
  return places;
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
  // The rooms held in reserve: always enough for what is left. An earlier room can stand in for the smallest.
  std::vector<std::size_t> reserve = largest_rooms(rooms, limits.least_each);
  reserve.resize(std::min(reserve.size(), most_rooms_for(wanted, limits)));
  std::vector<bool> is_in_reserve(rooms.size());
  std::int64_t spare = -wanted;
  for (const std::size_t place : reserve) {
    is_in_reserve[place] = true;
    spare += rooms[place].capacity;
  }
  if (spare < 0) return {};

  std::vector<std::size_t> chosen;
  for (std::int64_t place_of_next = 0, left = wanted; left > 0; ++place_of_next) {
    const auto place = static_cast<std::size_t>(place_of_next);
    if (!is_in_reserve[place]) {
      while (reserve.back() < place) reserve.pop_back();
      const std::int64_t loss = rooms[reserve.back()].capacity - rooms[place].capacity;
      if (rooms[place].capacity < limits.least_each || loss > spare) continue;
      spare -= loss;
      is_in_reserve[reserve.back()] = false;
      reserve.pop_back();
    }
    chosen.push_back(place);
    left -= rooms[place].capacity;
  }
  Counts shares = capacities_of(rooms, chosen);
  pour(shares, wanted, limits.least_each);
  Portions portions;
  for (std::size_t i = 0; i < chosen.size(); ++i) portions.push_back({rooms[chosen[i]].id, shares[i]});
  return portions;
}

Portions balance(std::span<const Room> rooms, std::int64_t wanted, Limits limits) {
  const std::vector<std::size_t> largest = largest_rooms(rooms, 1);
  const std::size_t fewest = fewest_rooms(rooms, largest, wanted);
  const std::size_t most = std::min(largest.size(), most_rooms_for(wanted, limits));
  if (fewest == 0 || fewest > most) return {};
  std::size_t count = fewest;
  while (count <= most && !can_be_even(rooms, std::span{largest}.first(count), wanted)) ++count;
  Counts shares = capacities_of(rooms, std::span{largest}.first(count <= most ? count : fewest));
  level_out(shares, wanted);
  return seat(rooms, std::move(shares));
}

Portions compact(std::span<const Room> rooms, std::int64_t wanted, Limits limits) {
  const std::vector<std::size_t> largest = largest_rooms(rooms, limits.least_each);
  const std::size_t fewest = fewest_rooms(rooms, largest, wanted);
  if (fewest == 0 || fewest > most_rooms_for(wanted, limits)) return {};
  Counts shares = capacities_of(rooms, std::span{largest}.first(fewest));
  std::ranges::sort(shares, std::greater{});
  pour(shares, wanted, limits.least_each);
  Portions portions = seat(rooms, std::move(shares));
  std::ranges::stable_sort(portions.begin() + (rooms.front().is_first ? 1 : 0), portions.end(),
                           std::greater{}, &Portion::count);
  return portions;
}

}  // namespace nodeward::placement
