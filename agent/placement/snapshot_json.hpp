// The text that `nodeward snapshot` prints and `nodeward place --snapshot` reads.
#pragma once

#include "agent/placement/snapshot.hpp"

namespace nodeward::placement {

std::string to_json(const Snapshot& snapshot);
Result<Snapshot> parse_snapshot(std::string_view json);

}  // namespace nodeward::placement
