// Other schedulers' clusters, as placement sees one.
#pragma once

#include "agent/base/process.hpp"
#include "agent/base/warn.hpp"
#include "agent/batch/placement/snapshot.hpp"

namespace nodeward::backends {

// Compute units come from lsb.hosts.
Result<placement::Snapshot> lsf_snapshot(const ProgramRunner& runner);
// Switches are the compute units, and features are Boolean resources.
Result<placement::Snapshot> slurm_snapshot(const ProgramRunner& runner, const Warn& warn);

}  // namespace nodeward::backends
