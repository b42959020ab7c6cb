// What is known of the node, in Prometheus's text format.
#pragma once

#include "agent/cores/bind/audit.hpp"
#include "agent/node/sampler.hpp"
#include "collectors/accounts/account.hpp"
#include "collectors/jobs/disk_use.hpp"
#include "collectors/nfs_load.hpp"

namespace nodeward::node {

// What is unknown has no sample.
std::string load_metrics(const Load& load, std::time_t now);
std::string disk_metrics(const std::vector<collectors::Device>& devices, const jobs::DiskUses& uses);
std::string nfs_metrics(const std::vector<collectors::NfsFileSystem>& file_systems);
std::string account_metrics(const std::vector<const accounts::Account*>& running);
std::string binding_metrics(const std::optional<std::vector<bind::Claim>>& claims,
                            const std::optional<bind::Audit>& audit);

}  // namespace nodeward::node
