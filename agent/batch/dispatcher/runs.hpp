// A job's life on its hosts: each step changes the job, and tells the agents. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

void start_job(Core& core, const JobId& id, const placement::Placement& place, std::string requirement);
// For one of the job's hosts.
protocol::Start start_message(const Core& core, const Job& job, const protocol::Share& share,
                              protocol::Start::Role role);
// Sends that host its part, if it has one before any task is launched there.
void send_start(Core& core, const Job& job, const protocol::Share& share);

// How the job should be now.
protocol::Control control_of(const Job& job);
// Tells the hosts that are in reach; the others hear it when they return.
void send_control(Core& core, const JobId& id);

// Ends a job that has started or not, or sends it back to wait.
void finish_job(Core& core, const JobId& id, const protocol::RunEnd& end);

}  // namespace nodeward::dispatcher
