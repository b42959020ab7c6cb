// From hwloc's view of a machine to ours.
#pragma once

#include <string>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::topology {

// This machine. Unless `export_to` is empty, it is also written there as XML.
Result<planner::Machine> discover(const std::string& export_to);

// `source` is an XML file from lstopo, or a synthetic description such as "pack:2 [numa] core:8 pu:2".
Result<planner::Machine> load_machine(const std::string& source);

}  // namespace nodeward::topology
