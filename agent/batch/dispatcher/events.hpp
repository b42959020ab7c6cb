// What agents, the clock and the configuration do to the dispatcher. Any of these may be repeated. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Compares the host's runs with the jobs that should be there, and corrects each difference. Returns the
// cluster's name for the host.
std::string on_host_joined(Core& core, protocol::Hello hello);
void on_host_lost(Core& core, const std::string& host);
void on_load(Core& core, const std::string& host, protocol::Load load);
void on_run_report(Core& core, const std::string& host, const protocol::RunReport& report);

void on_reconfigured(Core& core, config::Cluster cluster, bool restarts_elims);

void on_time_passed(Core& core, const HasTime& has_time = without_limit);
// When on_time_passed() will next have work.
std::optional<Time> next_alarm(const Core& core);

}  // namespace nodeward::dispatcher
