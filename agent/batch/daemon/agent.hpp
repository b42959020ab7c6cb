// The node's side: it tells the dispatcher of this host and its load, and runs what it is sent.
#pragma once

#include "agent/base/random_number.hpp"
#include "agent/batch/daemon/settings.hpp"
#include "agent/batch/runner/runs.hpp"
#include "agent/batch/runner/sampler.hpp"
#include "agent/cores/bind/audit.hpp"
#include "agent/cores/bind/ledger.hpp"

namespace nodeward::daemon {

class Agent {
 public:
  using Send = std::function<void(wire::Message)>;

  static Result<std::unique_ptr<Agent>> open(const Settings& settings, rlim_t jobs_descriptor_limit,
                                             Send send);
  Agent(const Settings& settings, binding::Ledger ledger, Send send);

  wire::Hello hello();
  void receive(const wire::Message& message);
  // Reads nodeward.conf again, and restarts the ELIMs.
  void restart_sampler();

 private:
  Result<> prepare_for_jobs(rlim_t descriptor_limit);
  void on_welcome(const wire::Welcome& welcome);
  Result<wire::Reply> serve(const wire::Question& question);
  [[nodiscard]] std::optional<std::vector<binding::Claim>> live_claims() const;
  void on_sampled();
  void on_ledger_changed();
  [[nodiscard]] wire::Load load() const;

  const Settings& settings_;
  binding::Ledger ledger_;
  Send send_;
  std::uint64_t process_ = binding::random_number();
  elim::Config config_;
  std::optional<wire::Welcome> welcome_;
  std::optional<node::Sampler> sampler_;
  std::optional<node::Runs> runs_;
  wire::HostFacts facts_;
  affinity::IdSet claimed_cpus_;
  Fd ledger_events_;
  wire::Source ledger_watch_;
  wire::Source ledger_pause_;
  std::optional<binding::Audit> audit_;
  TimePoint next_audit_;
};

}  // namespace nodeward::daemon
