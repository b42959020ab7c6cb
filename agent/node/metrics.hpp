// The node's indices, claims and audit findings, in Prometheus's text format.
#pragma once

#include "agent/binding/audit.hpp"
#include "agent/wire/messages.hpp"

namespace nodeward::node {

// What is unknown has no sample.
std::string metrics_text(const wire::Load& load, const std::optional<std::vector<binding::Claim>>& claims,
                         const std::optional<binding::Audit>& audit, wire::Time now);

}  // namespace nodeward::node
