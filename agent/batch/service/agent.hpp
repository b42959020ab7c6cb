// The dispatcher's agent on a host: it tells of this host and its load, and runs what it is sent.
#pragma once

#include "agent/base/random_number.hpp"
#include "agent/batch/runner/runs.hpp"
#include "agent/batch/service/settings.hpp"

namespace nodeward::service {

class Agent {
 public:
  using Send = std::function<void(protocol::Message)>;

  static Result<std::unique_ptr<Agent>> open(const DaemonSettings& settings, node::Node& node,
                                             rlim_t jobs_descriptor_limit, Send send);
  Agent(const DaemonSettings& settings, node::Node& node, Send send)
      : settings_(settings), node_(node), send_(std::move(send)) {}

  protocol::Hello hello();
  void receive(const protocol::Message& message);

 private:
  Result<> prepare_for_jobs(rlim_t descriptor_limit);
  void on_welcome(protocol::Welcome welcome);
  Result<protocol::Reply> serve(const protocol::Question& question);
  // True if they have changed.
  bool note_claimed_cpus(const node::Node::Claims& claims);
  void on_ledger_changed();
  [[nodiscard]] protocol::Load load() const;

  const DaemonSettings& settings_;
  node::Node& node_;
  Send send_;
  std::uint64_t process_ = random_number();
  std::string last_welcome_;
  std::unique_ptr<runner::Runs> runs_;
  protocol::HostFacts facts_;
  IdSet claimed_cpus_;
  Fd ledger_events_;
  node::Source ledger_watch_;
  node::Source ledger_pause_;
};

}  // namespace nodeward::service
