// The part of a snapshot's text that affinity[] needs: machines, and what is taken of each host's.
#pragma once

#include "agent/batch/placement/snapshot.hpp"
#include "agent/batch/protocol/json_input.hpp"

namespace nodeward::protocol {

Json machine_to_json(const planner::Machine& machine);
Result<planner::Machine> read_machine(const Json& json);

// Adds to a host what differs from an idle machine.
void add_cores(const placement::Cores& cores, Json& host);
Result<placement::Cores> read_cores(const Json& host, std::shared_ptr<const planner::Machine> machine);

}  // namespace nodeward::protocol
