// Reads a Cluster from LSF's own files, each of which is optional.
#pragma once

#include <string>

#include "agent/base/result.hpp"
#include "agent/base/warn.hpp"
#include "agent/config/cluster.hpp"

namespace nodeward::config {

// One queue, `normal`; a slot for each CPU; affinity on; diskut and ssdut declared.
Cluster default_cluster();

// `directory` holds lsf.conf. The error lists every fault, one a line, as "FILE:LINE: cause". What is valid
// in LSF but not supported here is one warning for each key.
Result<Cluster> load_cluster(const std::string& directory, const Warn& warn);

}  // namespace nodeward::config
