// What users and administrators do to jobs, hosts and queues, and who may. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

Result<protocol::Outcomes> force_job(Core& core, const protocol::Caller& caller,
                                     const protocol::ForceJob& request);
Result<protocol::Outcomes> set_gate(Core& core, const protocol::Caller& caller,
                                    const protocol::SetGate& request);

// Returns all that the task's host needs to run it, except the command. Unless the caller `starts_it`, it
// returns only the run's id, because tasks are polled and a wide job's plan is large.
Result<protocol::Start> permit_task(const Core& core, const protocol::Caller& caller,
                                    const protocol::TaskName& task, bool starts_it);
Result<> check_administrator(const Core& core, const protocol::Caller& caller);

}  // namespace nodeward::dispatcher
