// A job's requirement together with its queue's RES_REQ. Pure.
#pragma once

#include "agent/config/cluster.hpp"

namespace nodeward::config {

// Fails where the job reserves more of a built-in index than the queue does, or for longer.
Result<resreq::Requirement> merge_with_queue(const resreq::Requirement& job, const Queue& queue,
                                             const Cluster& cluster);

}  // namespace nodeward::config
