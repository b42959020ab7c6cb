// The running cluster, as placement sees it.
#pragma once

#include "agent/batch/placement/snapshot.hpp"
#include "agent/cli/verb.hpp"

namespace nodeward::cli {

inline constexpr Option kSchedulerOption{
    "scheduler", 0, "NAME", "lsf (or ibm), volclava, openlava, slurm or nodeward (default: detected)"};

Result<placement::Snapshot> live_snapshot(const Arguments& arguments, const Environment& environment);

}  // namespace nodeward::cli
