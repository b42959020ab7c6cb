// Turns what bsub asks into a pending job, or into the reason why the job could never run. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Checks the job and gives it a number. The job is not pending yet: save it first, then admit() it.
// `unadmitted` counts the jobs that have been prepared but not yet admitted.
Result<protocol::Submission> prepare(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                                     std::size_t& unadmitted);
void admit(Core& core, protocol::Submission submission);

// What the job asks of placement, under today's hosts and configuration.
Result<placement::Request> request_of(const Core& core, const protocol::Submission& submission);
// One sentence for each host whose agent would ignore one of the job's limits. The job never starts there.
std::vector<std::string> hosts_too_old_for(const Core& core, const protocol::JobSpec& spec);

}  // namespace nodeward::dispatcher
