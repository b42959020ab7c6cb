// The text that `nodeward snapshot` prints and `nodeward place --snapshot` reads.
#pragma once

#include <functional>

#include "agent/batch/placement/snapshot.hpp"

namespace nodeward::protocol {

inline constexpr std::size_t kLargestSnapshotBytes = std::size_t{64} << 20;

// Makes a machine of a `topology` that is a string: a synthetic description or the path of an XML file.
using MachineLoader = std::function<Result<planner::Machine>(const std::string&)>;

std::string to_json(const placement::Snapshot& snapshot);
Result<placement::Snapshot> parse_snapshot(std::string_view json, const MachineLoader& load_machine = {});

}  // namespace nodeward::protocol
