// A job's requirement together with its queue's RES_REQ. Pure.
#pragma once

#include "agent/lsf/config/cluster.hpp"

namespace nodeward::config {

// Fails where the job reserves more of a built-in index than the queue does, or for longer; and where
// the queue takes no jobs.
Result<resreq::Requirement> merge_with_queue(const resreq::Requirement& job, const Queue& queue,
                                             const Cluster& cluster);

// Fails on a name that is not one of `resources`, and on reserving what is not a number. A bare word that
// is compared with a string resource is a value, not a name.
Result<> check_names(const resreq::Requirement& requirement, std::span<const Resource> resources);
// The same, and the type in cu[] must be one of the cluster's.
Result<> check_names(const resreq::Requirement& requirement, const Cluster& cluster);

}  // namespace nodeward::config
