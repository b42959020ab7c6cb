// What a scheduler already knows of nodeward on each of its hosts.
#pragma once

#include "agent/base/process.hpp"
#include "agent/lsf/settings/scheduler_names.hpp"

namespace nodeward::backends {

struct HostReport {
  std::string name;
  bool is_up = false;
  bool reports = false;                     // some value of ours has arrived
  std::string sickness;                     // empty for a sound host
  std::optional<int> version;               // as elim::version_number() gives it; 0 for one too old to tell
  std::optional<std::chrono::minutes> age;  // of its last report
};

struct ClusterReport {
  std::vector<HostReport> hosts;
  std::vector<std::string> missing_indices;  // without which something cannot be told
};

Result<ClusterReport> ask_for_reports(settings::SchedulerKind scheduler, const ProgramRunner& runner,
                                      std::time_t now);

}  // namespace nodeward::backends
