// Which of a machine's network cards a job's ranks are sent to. Pure.
#pragma once

#include <span>

#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

// The cards that are up, and whose name or PCI address matches one of `patterns`.
planner::Devices named_nics(const planner::Machine& machine, std::span<const std::string> patterns);

// Of the cards that are up, those of one kind. That is the kind that was built in for the GPUs, if there is
// one, and else the fastest.
planner::Devices usable_nics(const planner::Machine& machine);

// Where every GPU of the machine has a card of its own among `nics`: the cards of `gpus`, in their order.
// Otherwise all of `nics`.
planner::Devices nics_of(const planner::Machine& machine, const planner::Devices& gpus,
                         planner::Devices nics);

}  // namespace nodeward::bind
