// The dispatcher's state as commands see it. No view holds a job's environment or script. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

Result<protocol::JobList> list_jobs(const Core& core, const protocol::Caller& caller,
                                    const protocol::ListJobs& request);
// Empty while the job has yet to finish.
std::optional<Result<protocol::JobList>> outcome_of(const Core& core, const protocol::AwaitJob& request);

Result<protocol::ClusterView> describe_cluster(const Core& core, const protocol::DescribeCluster& request);
Result<protocol::GateEvents> list_gate_events(const Core& core, const protocol::ListGateEvents& request);
protocol::ResourceView view_of(const config::Resource& resource);

}  // namespace nodeward::dispatcher
