// What is done as the job's owner. Every path that a user has named is opened here, and only after root's
// rights are gone for good.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::node {

// In a new child: becomes the job. Returns only the reason why it could not.
Error become_job(const Assignment& assignment, const Spool& spool);

// Appends LSF's report to the output file, and removes spooled output that is empty.
void wind_up_output(const Assignment& assignment, const Progress& progress, wire::Time began);

}  // namespace nodeward::node
