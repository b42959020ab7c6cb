// The dispatcher's state as commands see it. No view holds a job's environment or script. Pure.
#pragma once

#include "agent/batch/dispatcher/filter.hpp"

namespace nodeward::dispatcher {

// Adds the jobs that `scan` finds to `page`. Returns true when the page is complete.
struct JobPage {
  protocol::JobList list;
  std::size_t bytes = 0;
};
bool fill_page(const Core& core, const protocol::Caller& caller, const protocol::ListJobs& request,
               JobScan& scan, JobPage& page, const HasTime& has_time);
// Empty while the job has yet to finish.
std::optional<Result<protocol::JobList>> outcome_of(const Core& core, const protocol::AwaitJob& request);

// Without the groups.
Result<protocol::ClusterView> describe_cluster(const Core& core, const protocol::DescribeCluster& request);
// Adds the host groups and compute units that `views` lacks. Returns true when it has them all.
bool add_group_views(const Core& core, std::vector<protocol::GroupView>& views, const HasTime& has_time);
Result<protocol::GateEvents> list_gate_events(const Core& core, const protocol::ListGateEvents& request);
protocol::ResourceView view_of(const config::Resource& resource);
// The keys of lsf.conf and lsb.params that are in force.
protocol::Settings parameter_views(const config::Cluster& cluster);

}  // namespace nodeward::dispatcher
