// The node's side: it tells the dispatcher of this host and its load, and runs what it is sent.
#pragma once

#include "agent/base/random_number.hpp"
#include "agent/batch/daemon/settings.hpp"
#include "agent/batch/runner/job_disk_use.hpp"
#include "agent/batch/runner/runs.hpp"
#include "agent/batch/runner/sampler.hpp"
#include "agent/cores/bind/audit.hpp"
#include "agent/cores/bind/ledger.hpp"

namespace nodeward::daemon {

class Agent {
 public:
  using Send = std::function<void(protocol::Message)>;

  static Result<std::unique_ptr<Agent>> open(const DaemonSettings& settings, rlim_t jobs_descriptor_limit,
                                             Send send);
  Agent(const DaemonSettings& settings, bind::Ledger ledger, Send send);

  protocol::Hello hello();
  void receive(const protocol::Message& message);
  // Reads nodeward.conf again, and restarts the ELIMs.
  void restart_sampler();

 private:
  Result<> prepare_for_jobs(rlim_t descriptor_limit);
  void on_welcome(protocol::Welcome welcome);
  Result<protocol::Reply> serve(const protocol::Question& question);
  [[nodiscard]] std::optional<std::vector<bind::Claim>> live_claims() const;
  void on_sampled();
  void on_ledger_changed();
  [[nodiscard]] protocol::Load load() const;

  const DaemonSettings& settings_;
  bind::Ledger ledger_;
  Send send_;
  std::uint64_t process_ = random_number();
  settings::NodewardConf config_;
  std::optional<protocol::Welcome> welcome_;
  std::optional<runner::Sampler> sampler_;
  std::optional<runner::Runs> runs_;
  runner::JobDiskUse disk_use_;
  protocol::HostFacts facts_;
  IdSet claimed_cpus_;
  Fd ledger_events_;
  net::Source ledger_watch_;
  net::Source ledger_pause_;
  std::optional<bind::Audit> audit_;
  TimePoint next_audit_;
};

}  // namespace nodeward::daemon
