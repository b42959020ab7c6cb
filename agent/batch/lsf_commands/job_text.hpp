// How the job commands choose jobs, and the text that they show. Pure.
#pragma once

#include "agent/batch/lsf_commands/layout.hpp"

namespace nodeward::lsf_commands {

inline constexpr Flag kAllFlag{"a", "", "finished jobs too"};
inline constexpr Flag kFinishedFlag{"d", "", "finished jobs"};
inline constexpr Flag kRunningFlag{"r", "", "running jobs"};
inline constexpr Flag kSuspendedFlag{"s", "", "suspended jobs"};
inline constexpr Flag kUserFlag{"u", "USER", "that user's jobs, or all"};
inline constexpr Flag kQueueFlag{"q", "QUEUE", "jobs in that queue"};
inline constexpr Flag kHostFlag{"m", "HOSTS", "jobs on those hosts"};
inline constexpr Flag kNameFlag{"J", "NAME", "jobs of that name; * matches anything"};
inline constexpr Flag kProjectFlag{"P", "PROJECT", "jobs of that project"};
inline constexpr Flag kGroupFlag{"g", "/GROUP", "jobs of that group"};

// From those flags and the ids, such as 12, 12[3] or 12[1-4,9]. The id 0 means any job.
Result<protocol::JobFilter> filter_of(const Arguments& arguments);
// From -a, -d, -p, -r and -s. Without any, the unfinished states; but every state where ids are given.
std::vector<protocol::JobStatus> statuses_of(const Arguments& arguments);

// A name for each slot; or, in the short form, "4*host" for each host.
std::vector<std::string> execution_hosts(const protocol::Job& job, bool is_short);
// Empty unless it is suspended after its start.
std::string suspend_reason(const protocol::JobView& view);
std::string pending_reasons(const protocol::JobView& view);
// The first paragraph of `bjobs -l` and `bhist -l`, and the job's history.
std::string details_and_history(const protocol::JobView& view, bool wraps);
// For -o.
CustomOutput::Record record_of(const protocol::JobView& view, protocol::Time now);

}  // namespace nodeward::lsf_commands
