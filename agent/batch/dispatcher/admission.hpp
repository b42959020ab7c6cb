// From what bsub asks to a job in line, or the reason why it could never run. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Checks the job and gives it a number. It is not yet in line: save it first, then admit() it.
// `unadmitted` counts the jobs that are between the two.
Result<protocol::Submission> prepare(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                                     std::size_t& unadmitted);
void admit(Core& core, protocol::Submission submission);

// What the job asks of placement, under today's hosts and configuration.
Result<placement::Request> request_of(const Core& core, const protocol::Submission& submission);

}  // namespace nodeward::dispatcher
