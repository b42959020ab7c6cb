// The text of --explain: the settings in force, each device and each index.
#pragma once

#include <span>
#include <string>

#include "collectors/disk_load.hpp"
#include "collectors/nfs_load.hpp"
#include "elim/protocol.hpp"
#include "elim/run_plan.hpp"

namespace nodeward::elim {

std::string explain(const RunPlan& plan, const collectors::DiskLoad& disks, const collectors::NfsLoad& nfs,
                    std::span<const Pair> pairs, std::span<const health::Finding> faults, Duration elapsed);

}  // namespace nodeward::elim
