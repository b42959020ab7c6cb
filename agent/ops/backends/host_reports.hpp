// What a scheduler already knows of nodeward on each of its hosts.
#pragma once

#include "agent/base/process.hpp"
#include "agent/lsf/settings/scheduler_names.hpp"
#include "collectors/health/watch.hpp"

namespace nodeward::backends {

struct HostReport {
  std::string name;
  bool is_up = false;
  bool reports = false;  // some value of ours has arrived
  bool is_sick = false;
  std::vector<std::string> checks;  // that fail; on a host that is not sick, that warn
  std::string causes;               // where the scheduler has the findings' texts
  std::optional<settings::SettingsMark> settings;
  bool ignores_faults = false;              // the scheduler would send it jobs even if it were sick
  std::string close;                        // the comment, if it is closed
  std::optional<int> version;               // as elim::version_number() gives it; 0 for one too old to tell
  std::optional<std::chrono::minutes> age;  // of its last report
};

struct ClusterReport {
  std::vector<HostReport> hosts;
  std::vector<std::string> missing_indices;  // without which something cannot be told
  std::string trouble;                       // why the closes and thresholds are unknown
};

// A node's state as "NAME=VALUE ...", for a scheduler that has no indices.
std::string state_of_node(const health::Examination& found, settings::SettingsMark mark);

Result<ClusterReport> ask_for_reports(settings::SchedulerKind scheduler, const ProgramRunner& runner,
                                      std::time_t now);

}  // namespace nodeward::backends
