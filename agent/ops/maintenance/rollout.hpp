// A rollout as it is recorded: what was asked, and how far each host has come.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::maintenance {

using UnixTime = std::int64_t;  // seconds
inline UnixTime unix_time_now() { return std::time(nullptr); }

// A step is recorded before it is taken, and is safe to take again.
enum class Step {
  waiting,
  // From here to `releasing`, the host is out of service and counts against --max-parallel.
  closing,
  draining,
  staging,
  script,
  rebooting,
  checking,
  opening,
  releasing,  // opening a host on which the script has not run
  done,
  failed,
  skipped,
  cancelled
};

constexpr bool is_out(Step step) { return step >= Step::closing && step <= Step::releasing; }
std::string_view to_string(Step step);
std::optional<Step> parse_step(std::string_view name);

struct HostProgress {
  std::string host;
  Step step = Step::waiting;
  UnixTime since = 0;
  std::string detail;  // who blocks it, or why it failed

  Step first_remote_step = Step::staging;  // where it goes once it is drained; later on a retry
  int attempt = 1;                         // each runs the script at most once
  int retries = 0;
  bool is_touched = false;  // the script may have run, so only a passed check reopens the host
  bool operator==(const HostProgress&) const = default;
};

// The script and the staged files, as they were when the administrator last asked for them.
struct ScriptAndFiles {
  int edition = 0;
  std::string script_path;
  std::string stage_path;  // empty: none
  std::string stage_checksum;
  bool ends_in_reboot = false;
  bool reboots_unseen = false;  // by a command that cannot be intercepted
  Argv shell;                   // what runs a shell script so that it stops at a failed command
};

// From nodeward.conf. They are recorded, so that a rollout is resumed with the commands that it began with.
struct RolloutSettings {
  std::string host_directory;
  std::string reboot_command = "reboot";
  std::string boot_id_file = "/proc/sys/kernel/random/boot_id";
  Argv remote_command = backends::Access{}.remote_command;
  double poll_seconds = 5;
};

struct RolloutPlan {
  std::string id;
  std::string origin;  // the host that has the record
  settings::SchedulerKind scheduler = settings::SchedulerKind::nodeward;
  backends::Terms terms;
  std::vector<std::string> environment;  // for whichever process controls the rollout
  RolloutSettings settings;
  ScriptAndFiles payload;
  bool reboots = false;
  std::string check;
  int max_out = 1;
  int max_per_group = 0;        // 0: no limit
  backends::HostGroups groups;  // in which that is counted
  std::string window;           // as written; empty for any time
  int max_failures = 1;
  std::optional<UnixTime> deadline;
  int script_seconds = 4 * 3600;
  int return_seconds = 1800;
  int check_seconds = 600;

  [[nodiscard]] std::string tag() const { return std::string{backends::kTagPrefix} + id; }
  [[nodiscard]] backends::Access access() const {
    return {{Environment{environment}}, settings.remote_command};
  }
};

enum class Mode { running, paused, cancelled };

struct Rollout {
  RolloutPlan plan;
  Mode mode = Mode::running;
  std::string pause_reason;
  int failures = 0;     // since it was last resumed
  std::string trouble;  // why the scheduler cannot be asked just now
  std::vector<HostProgress> hosts;

  [[nodiscard]] int count(Step step) const;
  [[nodiscard]] int count_out() const;
  // No host will move unless an administrator asks.
  [[nodiscard]] bool is_settled() const;
  // No host is waiting or out.
  [[nodiscard]] bool is_over() const { return count(Step::waiting) + count_out() == 0; }
  // running, pausing, paused, cancelling, cancelled, done or incomplete.
  [[nodiscard]] std::string_view state() const;

  // What administrators ask for.
  Result<> pause();
  void resume();
  Result<> cancel();
  // Of `names`, or with none of every failed and skipped host. Returns how many will run the script.
  Result<int> retry(const std::vector<std::string>& names, bool skips_script, UnixTime now);
};

}  // namespace nodeward::maintenance
