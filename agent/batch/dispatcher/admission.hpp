// Turns what bsub asks into a pending job, or into the reason why the job could never run. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// A job that has been checked and numbered, and whose room is kept for it. Save it, then admit() it; or, if
// it cannot be saved, abandon() it.
struct PreparedJob {
  protocol::Submission submission;
  Footprint footprint;
};

Result<PreparedJob> prepare(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                            std::size_t payload_bytes = 0);
// What bsub should tell the owner of a job that has been accepted.
std::vector<std::string> warnings_of(const protocol::Submission& submission);
void admit(Core& core, PreparedJob job);
void abandon(Core& core, const PreparedJob& job);

// What the job asks of placement, under today's hosts and configuration.
Result<placement::Request> request_of(const Core& core, const protocol::Submission& submission);

}  // namespace nodeward::dispatcher
