// The policies of cu[] on one level, as arithmetic: so much is wanted, and each room holds so much.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace nodeward::placement {

// A compute unit, or a host inside one.
struct Room {
  std::size_t id = 0;
  std::int64_t capacity = 0;
  std::int64_t free = 0;  // what minavail and maxavail sort by; `capacity` may be in tiles or blocks
  int preference = 0;
  bool is_first = false;  // the job must use it
};

struct Portion {
  std::size_t room = 0;  // its id
  std::int64_t count = 0;
};
using Portions = std::vector<Portion>;  // none: it does not fit

struct Limits {
  std::size_t max_rooms = std::numeric_limits<std::size_t>::max();
  std::int64_t min_each = 1;  // no more than is wanted
};

// The value is the sign that free slots have in a sort key.
enum class RoomOrder { as_given = 0, least_free = 1, most_free = -1 };

// Sorts the room that the job must use first, then by preference, then by `room_order`, and else keeps the
// order. The policies expect rooms in this order.
void sort_rooms(std::span<Room> rooms, RoomOrder room_order);

// Positions in `rooms` of those that hold at least `minimum`: the first room, then the largest.
std::vector<std::size_t> largest_rooms(std::span<const Room> rooms, std::int64_t minimum);
// How many of `largest` it takes; 0 if all are too few.
std::size_t fewest_rooms(std::span<const Room> rooms, std::span<const std::size_t> largest,
                         std::int64_t wanted);

// Fills rooms in order, passing over those that would leave too much for the rest that the limits allow.
Portions first_fit(std::span<const Room> rooms, std::int64_t wanted, Limits limits);
// The fewest rooms whose shares can differ by at most one; failing that, the fewest, as evenly as can be.
Portions balance(std::span<const Room> rooms, std::int64_t wanted, Limits limits);
// The fewest rooms, then the fewest pairs across them, then the earliest. The largest share comes first.
Portions compact(std::span<const Room> rooms, std::int64_t wanted, Limits limits);

}  // namespace nodeward::placement
