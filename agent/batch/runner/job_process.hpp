// What is done as the job's owner. Every path that a user has named is opened here, and only after root's
// rights are gone for good.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// In a new child: becomes the job. Returns only the reason why it could not.
Error become_job(const RunSpec& run_spec, const Spool& spool);

// Appends LSF's report to the output file, and removes spooled output that is empty.
void finish_output(const RunSpec& run_spec, const RunProgress& progress, protocol::Time began);

}  // namespace nodeward::runner
