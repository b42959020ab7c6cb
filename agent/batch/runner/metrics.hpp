// The node's indices, claims, audit findings, faults and disks, in Prometheus's text format.
#pragma once

#include "agent/batch/protocol/messages.hpp"
#include "agent/cores/bind/audit.hpp"
#include "collectors/disk_inventory.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::runner {

// What is unknown has no sample.
std::string metrics_text(const protocol::Load& load, const std::optional<std::vector<bind::Claim>>& claims,
                         const std::optional<bind::Audit>& audit, protocol::Time now);
std::string node_metrics_text(const std::vector<health::Finding>& faults,
                              const std::vector<collectors::Device>& devices);

}  // namespace nodeward::runner
