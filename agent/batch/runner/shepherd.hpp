// A shepherd is the parent of one run. It needs no daemon: it starts the job, keeps its limits, passes on
// signals, kills what the job leaves behind, and writes the end into the spool.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// In a new process. `control` is the run's FIFO; closing it, by exit, tells the agent to look.
void shepherd(const Spool& spool, const RunKey& key, Fd control);

}  // namespace nodeward::runner
