// Machines, as hwloc sees them. Only the program nodeward-topology links to hwloc, and these run it. Few
// launches need hwloc, and loading it would slow them all.
#pragma once

#include <string>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

// All of this machine's online CPUs and memory, whatever the caller's mask or cpuset allows.
Result<planner::Machine> discover_this_machine();

// Writes the same as an XML file that load_machine() reads.
Result<> export_this_machine(const std::string& path);

// `source` is an XML file from lstopo, or a synthetic description such as "pack:2 [numa] core:8 pu:2".
Result<planner::Machine> load_machine(const std::string& source);

}  // namespace nodeward::bind
