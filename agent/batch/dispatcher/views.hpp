// The dispatcher's state as commands see it. No view holds a job's environment or script. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

Result<wire::JobList> list_jobs(const Core& core, const wire::Caller& caller, const wire::ListJobs& request);
// Empty while the job has yet to finish.
std::optional<Result<wire::JobList>> outcome_of(const Core& core, const wire::AwaitJob& request);

Result<wire::ClusterView> describe_cluster(const Core& core, const wire::DescribeCluster& request);
Result<wire::GateEvents> list_gate_events(const Core& core, const wire::ListGateEvents& request);
wire::ResourceView view_of(const config::Resource& resource);

}  // namespace nodeward::dispatcher
