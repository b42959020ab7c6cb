// A job's life on its hosts: each step changes the job, and tells the agents. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

void start_job(Core& core, const JobId& id, const placement::Placement& place, std::string requirement);
// For one of the job's hosts.
protocol::Start start_message(const Core& core, const Job& job, const protocol::Share& share,
                              protocol::Start::Role role);
// Sends the host its Start, unless the host has nothing to do until a task is launched there.
void send_start(Core& core, const Job& job, const protocol::Share& share, bool is_repeated = false);

// The state that the job should now be in, as a message.
protocol::Control control_of(const Job& job);
// Tells the hosts that are in reach; the others hear it when they return.
void send_control(Core& core, const JobId& id);

// Ends a job, whether it has started or not. A rerunnable job may become pending again.
void finish_job(Core& core, const JobId& id, const protocol::RunEnd& end);

}  // namespace nodeward::dispatcher
