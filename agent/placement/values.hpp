// A resource's value on one host, wherever the snapshot keeps it.
#pragma once

#include <limits>
#include <span>
#include <string>

#include "agent/placement/snapshot.hpp"

namespace nodeward::placement {

inline constexpr double kEndless = std::numeric_limits<double>::infinity();

// The place in Snapshot::pools of the instance that `host` draws on.
std::optional<std::size_t> pool_of(const Snapshot& snapshot, const Host& host, std::size_t resource);

Level level_of(const Snapshot& snapshot, const Host& host, std::size_t resource);
// What select and order see. Run queues are for one CPU, and a Boolean that the host lacks is 0.
std::optional<double> value_of(const Snapshot& snapshot, const Host& host, std::size_t resource);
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
