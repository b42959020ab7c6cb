// The decisions for one host in one round of a rollout. Pure.
#pragma once

#include "agent/ops/maintenance/state_machine.hpp"

namespace nodeward::maintenance {

struct Round {
  Rollout& rollout;
  RoundTime now;
  Duration longest_pause;
  std::string closed_window;  // when it opens; empty while it is open
  std::vector<Action> actions;

  [[nodiscard]] bool may_take() const { return rollout.mode == Mode::running && closed_window.empty(); }
  [[nodiscard]] bool is_past_deadline() const {
    return rollout.plan.deadline && now.wall >= *rollout.plan.deadline;
  }
};

class HostStep {
 public:
  HostStep(Round& round, std::size_t position, const backends::HostStatusView& view,
           StateMachine::Memory& memory);

  void learn(const Outcome& outcome);
  // For a host in any step. It never takes a waiting host out; the functions below do that.
  void proceed();

  // How soon a waiting host could be taken.
  enum class Readiness {
    ready,    // it is ours already, by a hold or a close
    idle,     // a hold should start at once
    overdue,  // past the deadline
    busy,     // a hold would have to wait
    none
  };
  [[nodiscard]] Readiness readiness() const;
  // By our doing. A failed host is so until somebody opens it.
  [[nodiscard]] bool is_out_of_service() const;
  // For a waiting host that nothing else blocks.
  void explain_wait(const std::string& reason);
  // Closes the host. Where --stage is read from a shared file system, it first has the host try that.
  void take();
  // Returns whether that took a new hold.
  bool ask_for_gap();
  // Ends a hold that has started when no more hosts may be out.
  void give_back();

 private:
  void enter(Step step, std::string detail = "");
  void act(Action::Kind kind, std::string text = "");
  void give_up(std::string reason, Step first_remote_step);
  void try_later(const std::string& detail);
  void withdraw_unused_jobs();

  void learn_refusal(const Outcome& outcome);
  void learn_probe(const Outcome& outcome);
  void learn_delay(const Outcome& outcome);
  void wait();
  bool keep_closed();
  void drain();
  void step_back();
  void run_remote_step();
  void reopen();

  [[nodiscard]] bool has_hold() const;
  [[nodiscard]] bool is_hold_stuck() const;
  [[nodiscard]] bool may_try() const { return round_.now.steady >= memory_.next_try; }
  [[nodiscard]] Duration time_in_step() const { return round_.now.steady - memory_.entered; }

  Round& round_;
  const RolloutPlan& plan_;
  std::size_t position_;
  HostProgress& host_;
  const backends::HostStatusView& view_;
  StateMachine::Memory& memory_;
  bool has_turn_ = false;  // while it is still waiting
};

// "job 12 of alice (RUN), job 13 of bob (USUSP)"; what keeps the host from being taken, or nothing.
std::string describe_blockers(const backends::HostStatusView& view);
// Whether the host is in a rollout that was started on another node, with a record of its own.
bool is_in_another_rollout(const backends::HostStatusView& view);

}  // namespace nodeward::maintenance
