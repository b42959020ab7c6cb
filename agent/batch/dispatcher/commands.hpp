// What users and administrators do to jobs, hosts and queues, and who may. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

Result<wire::Outcomes> signal_jobs(Core& core, const wire::Caller& caller, const wire::SignalJobs& request);
Result<wire::Outcomes> force_job(Core& core, const wire::Caller& caller, const wire::ForceJob& request);
Result<wire::Outcomes> set_gate(Core& core, const wire::Caller& caller, const wire::SetGate& request);

// What the task's host needs to run it, but for the command. Unless the caller `starts_it`, only the run's
// name: tasks are polled, and a wide job's plan is large.
Result<wire::Start> permit_task(const Core& core, const wire::Caller& caller, const wire::TaskName& task,
                                bool starts_it);
Result<> check_administrator(const Core& core, const wire::Caller& caller);

}  // namespace nodeward::dispatcher
