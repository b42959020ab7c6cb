// What nodeward asks of a scheduler: ours, LSF and its open relatives, or Slurm.
//
// A `tag` marks the jobs and closes of one caller. Whatever cannot be understood is an error, so that a host
// never looks idle by mistake. An error with the code EAGAIN should pass by itself.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/process.hpp"
#include "agent/base/warn.hpp"
#include "agent/batch/placement/snapshot.hpp"
#include "agent/lsf/settings/scheduler_names.hpp"
#include "agent/ops/backends/host_list.hpp"

namespace nodeward::backends {

inline constexpr std::string_view kTagPrefix = "nodeward-";

// Follows the tag in the comment with which a failed host is closed. Rollouts of any release look for it.
inline constexpr std::string_view kFailureMark = "failed: ";
inline constexpr std::chrono::seconds kRunNowLimit{15};

struct OtherJob {
  std::string id;  // empty: the scheduler counts it, but does not list it
  std::string user;
  std::string state;  // in the scheduler's words
  bool is_suspended = false;
};

struct TaggedJob {
  std::string id;
  bool is_hold = false;  // else a remote step
  bool has_started = false;
};

struct HostStatusView {
  bool is_up = false;
  int slots = 0;  // 0: no limit
  bool has_our_close = false;
  std::optional<std::string> other_close;  // its comment or reason
  std::vector<OtherJob> jobs;              // all that have started there and lack the tag
  std::vector<TaggedJob> tagged;           // unfinished, pending ones too
  bool takes_no_jobs = false;              // so there is no gap to wait for
};

using Survey = std::map<std::string, HostStatusView, std::less<>>;

// What a scheduler can do, as it is set up.
struct Terms {
  std::string queue;  // empty: the scheduler's choice, host by host
  bool closes_have_owners = false;
  bool delivers_files = false;
  bool holds_may_preempt = false;  // so one may be submitted only for an idle host
  // Remote steps are jobs that count as failed unless they exit with 0, and their status can be trusted.
  bool counts_failed_jobs = false;
};

struct Target {
  std::string host;
  std::string tag;
  std::string queue;
};

struct RemoteReply {
  std::optional<int> status;  // empty: contact was lost, and `output` says how
  std::string output;         // may be empty where it cannot be fetched
};

// A shell program on its way. Dropping this stops the waiting, not the program.
class RemoteStep {
 public:
  virtual ~RemoteStep() = default;
  // Empty while the program runs.
  virtual std::optional<RemoteReply> poll() = 0;
};

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual Result<placement::Snapshot> snapshot() = 0;
  virtual Result<Survey> survey(const std::string& tag) = 0;
  virtual Result<HostGroups> groups() = 0;
  // Where a job runs or has run, with its first host first. Empty if it has not started.
  virtual Result<std::vector<std::string>> hosts_of(const std::string& job) = 0;
  // Those of every rollout. Anybody can forge one, so they are only for display.
  virtual Result<std::vector<Target>> list_holds() = 0;

  // Changes nothing. Refuses a queue whose jobs could disturb others, and a set-up in which remote steps
  // cannot run. With no `queue`, chooses one of the lowest priority.
  virtual Result<Terms> terms(const std::string& queue, std::span<const std::string> hosts,
                              bool waits_for_gaps) = 0;
  // How old an answer may be. A survey shows an action only if it is asked for this long after it.
  virtual Duration staleness() { return {}; }

  // Submits a job that takes the whole host when it falls idle, keeps it for `time` and does nothing.
  virtual Result<> hold(const Target& target, int slots, std::chrono::seconds time) = 0;
  virtual Result<> withdraw(const std::string& job) = 0;
  virtual Result<> close(const Target& target, const std::string& reason) = 0;
  // The same, for a host that may be closed already and must then get the new reason.
  virtual Result<> close_anew(const Target& target, int /*slots*/, const std::string& reason) {
    return close(target, reason);
  }
  virtual Result<> open(const Target& target) = 0;

  // Keeps the scheduler from switching off the hosts that the last survey showed closed with `tag`. Returns
  // how soon it must be called again.
  virtual Duration keep_awake(const std::string& /*tag*/, std::span<const std::string> /*hosts*/) {
    return Duration::max();
  }

  // Sends a file to the host, and returns its path there. Only where Terms::delivers_files.
  virtual Result<std::string> deliver(const Target& target, const std::string& path);
  // Runs a shell program on a closed host. A scheduler that cannot fetch its output has it written to
  // `reply_path`, which works where the host shares that directory.
  virtual Result<std::unique_ptr<RemoteStep>> send(const Target& target, const std::string& program,
                                                   const std::string& reply_path) = 0;
  // Runs a short shell program on a host at once, and not as a job. Many sites do not allow this.
  virtual Result<ProgramResult> run_now(const std::string& host, const std::string& program);
};

struct Access {
  ProgramRunner runner;
  Argv remote_command{"ssh", "-oBatchMode=yes", "-oConnectTimeout=20", "-oServerAliveInterval=20", "%h"};
  Warn warn = [](std::string_view /*message*/) {};
};

using settings::SchedulerKind;

// A rollout's close, as a scheduler shows it among other words: "nodeward-ID: REASON".
struct RolloutClose {
  std::string id;
  std::string reason;  // without the mark of a failure
  bool has_failed = false;
};
std::optional<RolloutClose> find_rollout_close(std::string_view comment);

// Whether the commands of a real LSF are on the PATH.
bool has_real_lsf(const Environment& environment);
// Checks a name given by the user; with none, goes by the environment. All kinds of LSF count as IBM's here.
Result<SchedulerKind> choose_scheduler(const std::optional<std::string>& name,
                                       const Environment& environment);
// The variables that schedulers' commands need, without those that would change their output or their jobs.
Environment scheduler_environment(const Environment& environment);

std::unique_ptr<Scheduler> make_scheduler(SchedulerKind kind, const Access& access);
std::unique_ptr<Scheduler> make_own(const Access& access);
std::unique_ptr<Scheduler> make_lsf(const Access& access);
std::unique_ptr<Scheduler> make_slurm(const Access& access);

}  // namespace nodeward::backends
