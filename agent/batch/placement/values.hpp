// A resource's value on one host, wherever the snapshot keeps it.
#pragma once

#include <limits>
#include <string>

#include "agent/batch/placement/snapshot.hpp"

namespace nodeward::placement {

inline constexpr double kEndless = std::numeric_limits<double>::infinity();

// Thousands of hosts do not fit the processor's cache, so a pass over them asks for each in advance.
template <typename T>
void prefetch(const T& object) {
  const auto* const bytes = reinterpret_cast<const char*>(&object);
  __builtin_prefetch(bytes);
  __builtin_prefetch(bytes + sizeof object - 1);
  asm volatile("");  // or GCC drops calls of a function that only prefetches
}

// The position in Snapshot::pools of the instance that `host` draws on.
std::optional<std::size_t> pool_of(const Snapshot& snapshot, const Host& host, std::size_t resource);

ResourceLevel level_of(const Snapshot& snapshot, const Host& host, std::size_t resource);
// The value that select and order see. Run queues are given for one CPU, and a Boolean that the host lacks is
// 0.
std::optional<double> adjusted_value(const Snapshot& snapshot, const Host& host, std::size_t resource);
// The same, with the usual case inline: most of a large placement's time goes into this.
inline std::optional<double> value_of(const Snapshot& snapshot, const Host& host, std::size_t resource) {
  const ResourceLevel& level = host.levels[resource];
  const bool is_plain = resource > config::kR15m && resource != config::kSlots &&
                        resource != config::kMaxslots && !snapshot.resources[resource].is_shared;
  // NOLINTBEGIN(bugprone-optional-value-conversion): unwrapped, the value stays in a register
  if (is_plain && level.measured && level.reserved == 0) return *level.measured;
  const std::optional<double> value = adjusted_value(snapshot, host, resource);
  if (value) return *value;
  // NOLINTEND(bugprone-optional-value-conversion)
  return std::nullopt;
}
// Empty: no value.
std::string_view text_of(const Snapshot& snapshot, const Host& host, std::size_t resource);
// The most that a load index can come to on a host of this size.
double ceiling_of(const Host& host, std::size_t resource);

// "52.5", "10".
std::string figure(double value);
// "diskut is 52.5 (42.5 measured + 10 reserved)", "ssdut has no value".
std::string describe_value(const Snapshot& snapshot, const Host& host, std::size_t resource);

// Fails with a suggestion.
Result<std::size_t> known_resource(const Snapshot& snapshot, std::string_view name);

}  // namespace nodeward::placement
