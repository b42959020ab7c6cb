// The runs on this host: starting their shepherds, finding them again after a restart, and hearing of their
// ends. A run is remembered until the dispatcher releases it.
#pragma once

#include <map>

#include "agent/base/warn.hpp"
#include "agent/batch/net/loop.hpp"
#include "agent/batch/runner/job_setup.hpp"
#include "agent/batch/runner/nursery.hpp"

namespace nodeward::node {

class Runs {
 public:
  struct Listener {
    std::function<void(const wire::RunReport&)> on_report;
    Warn warn;
    Warn inform;
  };

  // Adopts what an earlier daemon has left.
  Runs(Spool spool, Premises premises, rlim_t descriptor_limit, Listener listener);
  Runs(const Runs&) = delete;
  Runs& operator=(const Runs&) = delete;

  void start(wire::Start start);
  void control(const wire::Control& control);
  void release(const wire::RunId& run);
  [[nodiscard]] std::vector<wire::RunReport> reports() const;

  Result<> start_task(wire::Start start);
  Result<wire::TaskOutput> read_task(const wire::RunId& run, const wire::ReadTask& request);

 private:
  struct Run {
    std::optional<wire::Start> unwritten;
    wire::Control::Wish wish = wire::Control::Wish::run;
    Fd shepherd;  // empty: it waits to start, or has ended
    wire::Source watch;
    std::string spooled_output;
    wire::Usage usage;
    std::optional<wire::RunEnd> end;
    bool is_released = false;
  };
  using Table = std::map<RunKey, Run>;

  Result<> open_nursery();
  Result<> write_files(const RunKey& key, Run& run) const;
  Result<> spawn(const RunKey& key, Run& run);
  void spawn_waiting();
  void watch(const RunKey& key, Run& run, Fd shepherd);
  bool learn_end(const RunKey& key, Run& run) const;
  void on_shepherd_gone(const RunKey& key);
  [[nodiscard]] bool is_loss_of_another_host(const RunKey& key, const Run& run) const;
  void announce(const RunKey& key, const Run& run) const;
  void order(const RunKey& key, Run& run, wire::Control::Wish wish, const std::vector<int>& signals);
  void release(const RunKey& key);
  [[nodiscard]] std::vector<RunKey> keys_of(const wire::RunId& run) const;

  Spool spool_;
  Premises premises_;
  rlim_t descriptor_limit_;
  Listener listener_;
  std::optional<Nursery> nursery_;
  Table runs_;
  wire::Source retry_;
  std::string last_problem_;
  std::optional<std::string> confinement_;
};

}  // namespace nodeward::node
