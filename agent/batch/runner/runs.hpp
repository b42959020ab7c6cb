// The runs on this host: starting their shepherds, finding them again after a restart, and hearing of their
// ends. A run is remembered until the dispatcher releases it.
#pragma once

#include <map>

#include "agent/base/warn.hpp"
#include "agent/batch/runner/fork_server.hpp"
#include "agent/batch/runner/job_setup.hpp"
#include "agent/node/loop.hpp"

namespace nodeward::runner {

class Runs {
 public:
  struct Listener {
    std::function<void(const protocol::RunReport&)> on_report;
    Warn warn;
    Warn inform;
  };

  Runs(Spool spool, HostJobSettings host_settings, rlim_t descriptor_limit, Listener listener);
  Runs(const Runs&) = delete;
  Runs& operator=(const Runs&) = delete;

  // Takes over what an earlier daemon has left. It fails if it cannot see all of that, because a run that it
  // missed would be ended as lost.
  Result<> adopt();

  void start(protocol::Start start);
  void control(const protocol::Control& control);
  void release(const protocol::RunId& run);
  [[nodiscard]] std::vector<protocol::RunReport> reports() const;

  Result<> start_task(protocol::Start start);
  Result<protocol::TaskOutput> read_task(const protocol::RunId& run, const protocol::ReadTask& request);
  // The directory of the jobs' cgroups; empty: they have none.
  [[nodiscard]] const std::string& cgroups() const { return host_settings_.cgroups; }

 private:
  struct Run {
    std::optional<protocol::Start> unwritten;
    protocol::Control::DesiredState desired_state = protocol::Control::DesiredState::run;
    Fd shepherd;  // empty: it waits to start, or has ended
    node::Source watch;
    std::string spooled_output;
    protocol::Usage usage;
    std::optional<protocol::RunEnd> end;
    bool is_released = false;
    bool is_end_unread = false;     // its shepherd has gone, and we lack the descriptors to learn why
    std::size_t payload_bytes = 0;  // of a task
    std::uint64_t delivered_bytes = 0;
  };
  using RunTable = std::map<RunKey, Run>;

  Result<> start_fork_server();
  Result<> write_files(const RunKey& key, Run& run);
  Result<> spawn(const RunKey& key, Run& run);
  void spawn_waiting();
  void watch(const RunKey& key, Run& run, Fd shepherd);
  Result<> adopt(const RunKey& key);
  Result<> learn_end(const RunKey& key, Run& run) const;
  void end_in_doubt(const RunKey& key, Run& run, std::string_view cause) const;
  bool has_surely_not_begun(const RunKey& key, const protocol::Start& start);
  [[nodiscard]] protocol::RunReport report_of(const protocol::RunId& id) const;
  void on_shepherd_gone(const RunKey& key);
  [[nodiscard]] bool is_loss_of_another_host(const RunKey& key, const Run& run) const;
  void announce(const RunKey& key, const Run& run) const;
  void order(const RunKey& key, Run& run, protocol::Control::DesiredState desired_state,
             const std::vector<int>& signals);
  void release(const RunKey& key);
  [[nodiscard]] std::vector<RunKey> keys_of(const protocol::RunId& run) const;

  Spool spool_;
  HostJobSettings host_settings_;
  rlim_t descriptor_limit_;
  Listener listener_;
  std::optional<ForkServer> fork_server_;
  RunTable runs_;
  std::optional<CounterFile> highest_serial_;
  std::set<RunKey> unbegun_;  // left by an earlier daemon, and waiting for their Start to be repeated
  std::map<protocol::RunId, protocol::Usage> released_tasks_;
  node::Source retry_;
  std::string last_problem_;
  std::optional<std::string> confinement_;
};

}  // namespace nodeward::runner
