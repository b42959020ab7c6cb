#include "agent/ops/maintenance/machine.hpp"

#include <algorithm>

#include "agent/ops/maintenance/passage.hpp"

namespace nodeward::maintenance {
namespace {

using Prospect = Passage::Prospect;

// So that a round stays short, and a hold that has started is soon seen.
constexpr int kMostHoldsInRound = 32;

int free_places(const Rollout& rollout) {
  if (rollout.mode != Mode::running) return 0;
  const bool needs_canary = rollout.count(Step::done) == 0;
  return (needs_canary ? 1 : rollout.plan.most_out) - rollout.count_out();
}

// Idle hosts get holds only as far as there are places. If they are too few, every busy host gets one, and
// the first to fall idle wins.
void hand_out_places(std::vector<Passage>& passages, int places) {
  int new_holds = 0;
  for (const Prospect prospect : {Prospect::ready, Prospect::idle, Prospect::overdue, Prospect::busy}) {
    for (Passage& passage : passages) {
      if (places <= 0 || new_holds == kMostHoldsInRound) return;
      if (passage.prospect() != prospect) continue;
      if (prospect == Prospect::ready || prospect == Prospect::overdue) {
        passage.take();
      } else if (passage.ask_for_gap()) {
        ++new_holds;
      }
      if (prospect != Prospect::busy) --places;
    }
  }
}

}  // namespace

std::vector<Action> Machine::advance(Rollout& rollout, const schedulers::Survey& survey,
                                     const std::vector<Outcome>& outcomes, Moment now) {
  static const schedulers::HostView unlisted;
  memory_.resize(rollout.hosts.size());
  Round round{rollout, now, longest_pause_};
  std::vector<Passage> passages;
  for (std::size_t place = 0; place < rollout.hosts.size(); ++place) {
    const auto view = survey.find(rollout.hosts[place].host);
    passages.emplace_back(round, place, view == survey.end() ? unlisted : view->second, memory_[place]);
  }
  for (const Outcome& outcome : outcomes) passages.at(outcome.host).learn(outcome);
  for (Passage& passage : passages) passage.proceed();
  hand_out_places(passages, free_places(rollout));
  for (Passage& passage : passages) passage.give_back();
  std::ranges::stable_sort(round.actions, {}, &Action::kind);
  return std::move(round.actions);
}

}  // namespace nodeward::maintenance
