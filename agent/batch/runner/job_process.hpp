// What is done as the job's owner. Every path that a user has named is opened here, and only after root's
// rights are gone for good.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// In a new child: becomes the job. Returns only the reason why it could not.
Error become_job(const RunSpec& run_spec);

// Appends LSF's report to the output file, and removes spooled output that is empty. A user's file
// system may hang, so this is done in a child, which closes `control`. Returns its pid, if there is one.
pid_t finish_output(const RunSpec& run_spec, const RunProgress& progress, protocol::Time began,
                    const Spool& spool, int control);

}  // namespace nodeward::runner
