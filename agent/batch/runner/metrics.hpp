// The node's indices, claims and audit findings, in Prometheus's text format.
#pragma once

#include "agent/batch/protocol/messages.hpp"
#include "agent/cores/bind/audit.hpp"

namespace nodeward::node {

// What is unknown has no sample.
std::string metrics_text(const wire::Load& load, const std::optional<std::vector<binding::Claim>>& claims,
                         const std::optional<binding::Audit>& audit, wire::Time now);

}  // namespace nodeward::node
