#include "agent/ops/maintenance/state_machine.hpp"

#include <algorithm>

#include "agent/ops/maintenance/host_step.hpp"

namespace nodeward::maintenance {
namespace {

using Readiness = HostStep::Readiness;

// So that a round stays short, and a hold that has started is soon seen.
constexpr int kMaxHoldsInRound = 32;

int free_turns(const Rollout& rollout) {
  if (rollout.mode != Mode::running) return 0;
  const bool needs_canary = rollout.count(Step::done) == 0;
  return (needs_canary ? 1 : rollout.plan.max_out) - rollout.count_out();
}

// Idle hosts get holds only as far as more hosts may be out. If there are too few idle hosts, every busy host
// gets a hold, and the first to become idle is taken.
void hand_out_turns(std::vector<HostStep>& host_steps, int turns) {
  int new_holds = 0;
  for (const Readiness readiness : {Readiness::ready, Readiness::idle, Readiness::overdue, Readiness::busy}) {
    for (HostStep& host_step : host_steps) {
      if (turns <= 0 || new_holds == kMaxHoldsInRound) return;
      if (host_step.readiness() != readiness) continue;
      if (readiness == Readiness::ready || readiness == Readiness::overdue) {
        host_step.take();
      } else if (host_step.ask_for_gap()) {
        ++new_holds;
      }
      if (readiness != Readiness::busy) --turns;
    }
  }
}

}  // namespace

std::vector<Action> StateMachine::advance(Rollout& rollout, const backends::Survey& survey,
                                          const std::vector<Outcome>& outcomes, RoundTime now) {
  static const backends::HostStatusView unlisted;
  memory_.resize(rollout.hosts.size());
  Round round{rollout, now, longest_pause_};
  std::vector<HostStep> host_steps;
  for (std::size_t position = 0; position < rollout.hosts.size(); ++position) {
    const auto view = survey.find(rollout.hosts[position].host);
    host_steps.emplace_back(round, position, view == survey.end() ? unlisted : view->second,
                            memory_[position]);
  }
  for (const Outcome& outcome : outcomes) host_steps.at(outcome.host).learn(outcome);
  for (HostStep& host_step : host_steps) host_step.proceed();
  hand_out_turns(host_steps, free_turns(rollout));
  for (HostStep& host_step : host_steps) host_step.give_back();
  std::ranges::stable_sort(round.actions, {}, &Action::kind);
  return std::move(round.actions);
}

}  // namespace nodeward::maintenance
