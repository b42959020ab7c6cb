// What the dispatcher keeps across restarts. These are stored formats: only append to them.
#pragma once

#include <algorithm>

#include "agent/batch/protocol/messages.hpp"

namespace nodeward::dispatcher {

using protocol::Job;
using protocol::JobId;
using protocol::Time;

inline constexpr std::size_t kGateEventsKept = 10'000;

struct HostRecord {
  std::string name;
  std::optional<protocol::HostFacts> facts;  // empty: it has never joined
  std::vector<protocol::Close> closes;
  NW_FIELDS(name, facts, closes)
};

// The last job id and the closed queues, saved together as one record.
struct ClusterRecord {
  std::int64_t last_job_number = 0;
  std::vector<std::pair<std::string, protocol::Close>> queue_closes;
  // When the database was begun, or put back from a backup. It may not know the runs that began earlier.
  protocol::Time complete_since;
  NW_FIELDS(last_job_number, queue_closes, complete_since)
};

// A dependency that has not been met, shared by the jobs that wait for it. A job whose condition has no
// record does not wait.
struct ConditionRecord {
  std::int64_t id = 0;  // the number of the first job that waited for it
  std::string text;     // with job names turned into numbers
  NW_FIELDS(id, text)
};

// When loading, all stored records. When saving, only those that have changed.
struct Records {
  std::optional<ClusterRecord> cluster_record;
  std::vector<protocol::Submission> submissions;
  std::vector<Job> jobs;  // a job that is not here is as it was submitted
  std::vector<HostRecord> hosts;
  std::vector<protocol::GateEvent> events;
  std::vector<ConditionRecord> conditions;
  std::vector<std::int64_t> dropped_conditions;
  std::vector<std::string> dropped_hosts;

  [[nodiscard]] bool empty() const {
    return !cluster_record && submissions.empty() && jobs.empty() && hosts.empty() && events.empty() &&
           conditions.empty() && dropped_conditions.empty() && dropped_hosts.empty();
  }
};

}  // namespace nodeward::dispatcher
