// Reads a Cluster from LSF's own files, each of which is optional.
#pragma once

#include <string>

#include "agent/base/result.hpp"
#include "agent/base/warn.hpp"
#include "agent/lsf/config/cluster.hpp"
#include "agent/lsf/syntax/document.hpp"

namespace nodeward::config {

// One queue, `normal`; a slot for each CPU; affinity on; diskut and ssdut declared.
Cluster default_cluster();

// `directory` holds lsf.conf. The error lists every mistake, one a line, as "FILE:LINE: cause". What is valid
// in LSF but not supported here is one warning for each key.
Result<Cluster> load_cluster(const std::string& directory, const Warn& warn);

// For another scheduler's files: its queues, and what our dispatcher would not support, are not looked at.
Result<Cluster> load_hosts_and_resources(const std::string& directory);

// A missing file is an empty document.
struct Documents {
  syntax::Document lsf_conf, lsf_shared, lsf_cluster, lsb_params, lsb_hosts, lsb_queues, lsb_users;
};

// load_cluster() for files that have been read. Pure.
Result<Cluster> parse_cluster(const Documents& documents, const Warn& warn);

// What was understood, in a few lines.
std::string summarise(const Cluster& cluster);

}  // namespace nodeward::config
