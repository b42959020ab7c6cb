// Reads what LSF's commands print, in the forms that volclava has too: no -o, -json or -noheader. Pure.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/result.hpp"
#include "agent/batch/placement/host_status.hpp"

namespace nodeward::backends::lsf {

// A table's row, by its columns' names.
using Cells = std::map<std::string, std::string, std::less<>>;

// A table whose header starts with `first_column`. A short row lacks its last cells, and the last column
// takes the rest of a long one.
Result<std::vector<Cells>> parse_columns(std::string_view text, std::string_view first_column);

struct BatchHost {
  std::string name;
  placement::HostStatus status;
  bool is_up = false;
  std::optional<int> slots;  // empty: no limit
  int used_slots = 0;        // reserved ones too
  int running_slots = 0;
  int suspended_slots = 0;
  std::string comment;
  Cells load;        // as used for scheduling
  Cells thresholds;  // for scheduling
};

// bhosts -l
Result<std::vector<BatchHost>> parse_hosts(std::string_view text);

// Whether bhosts said only that no host meets a requirement.
bool finds_no_host(std::string_view message);

struct ListedJob {
  std::string id;  // an array element's has its index, as in 12[3]
  std::string user;
  std::string state;
  std::string name;                  // its first word
  std::map<std::string, int> slots;  // by host
};

// bjobs -w
Result<std::vector<ListedJob>> parse_jobs(std::string_view text);
// Whether bjobs, whatever its exit status, said only that it has nothing to list.
bool lists_no_job(std::string_view message);

struct Fate {
  std::string state;
  std::optional<int> exit_status;
};

// bjobs -l, for one job
Result<Fate> parse_fate(std::string_view text);

// bjobs -l or bhist -l: the hosts of the job's last start, in order and each once.
std::vector<std::string> parse_hosts_of_job(std::string_view text);

// The id in bsub's reply.
Result<std::string> parse_submission(std::string_view text);

struct QueuePolicy {
  std::string name;
  int priority = 0;
  std::string status;
  std::string users;  // these three as printed; empty where they are not
  std::string hosts;
  std::string requirement;
  int min_tasks = 1;
  std::optional<int> max_slots;  // the least of its limits that bind one job on one host
  bool is_interactive_only = false;
  bool has_window = false;
  bool has_load_threshold = false;
  bool allows_exclusive = false;
  std::string starter;
  std::string objection;  // how one of its jobs could disturb others, as in "preempts other jobs"
  double time_limit_minutes = HUGE_VAL;  // the shortest RUNLIMIT or CPULIMIT, which could end a script
};

// bqueues -l
Result<std::vector<QueuePolicy>> parse_queues(std::string_view text);

// "44%" is 0.44 and "22G" is 22528. Empty for "-" and for what is no finite number.
std::optional<double> parse_load(std::string_view text);

}  // namespace nodeward::backends::lsf
