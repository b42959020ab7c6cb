// Which jobs a command means. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

// Calls `visit` for each job that matches and follows `after`, in the order of the ids, until it returns
// false.
Result<> for_each_job(const Core& core, const protocol::Caller& caller, const protocol::JobFilter& filter,
                      const JobId& after, const std::function<bool(const Job&)>& visit);

// The positions of the hosts that a list names.
Result<std::vector<std::size_t>> hosts_named(const Core& core, std::string_view list);

}  // namespace nodeward::dispatcher
