// The node's indices, claims and audit findings, in Prometheus's text format.
#pragma once

#include "agent/batch/protocol/messages.hpp"
#include "agent/cores/bind/audit.hpp"

namespace nodeward::runner {

// What is unknown has no sample.
std::string metrics_text(const protocol::Load& load, const std::optional<std::vector<bind::Claim>>& claims,
                         const std::optional<bind::Audit>& audit, protocol::Time now);

}  // namespace nodeward::runner
