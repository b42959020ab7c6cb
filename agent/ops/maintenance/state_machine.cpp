#include "agent/ops/maintenance/state_machine.hpp"

#include <algorithm>

#include "agent/base/text.hpp"
#include "agent/lsf/config/window.hpp"
#include "agent/ops/maintenance/host_step.hpp"

namespace nodeward::maintenance {
namespace {

using Readiness = HostStep::Readiness;

// So that a round stays short, and a hold that has started is soon seen.
constexpr int kMaxHoldsInRound = 32;

// Empty while the window is open.
std::string describe_closed_window(const RolloutPlan& plan, int week_minute) {
  const config::Window window = config::parse_days_and_hours(plan.window).value_or({});
  if (window.is_open(week_minute)) return "";
  const int opens = week_minute + window.minutes_to_change(week_minute).value_or(0);
  return formatted("the window opens on {} at {:02}:{:02}",
                   words("Sun Mon Tue Wed Thu Fri Sat")[static_cast<std::size_t>(opens / 1440 % 7)],
                   opens / 60 % 24, opens % 60);
}

// How many more hosts may be out of service, in all and in each group.
class Turns {
 public:
  Turns(const Rollout& rollout, const std::vector<HostStep>& host_steps)
      : plan_(rollout.plan),
        needs_canary_(rollout.count(Step::done) == 0),
        out_(rollout.count_out()),
        groups_of_(host_steps.size()),
        out_of_group_(plan_.groups.size()) {
    std::map<std::string_view, std::size_t> positions;
    for (const HostProgress& host : rollout.hosts) positions.emplace(host.host, positions.size());
    for (std::size_t group = 0; group < plan_.groups.size(); ++group) {
      for (const std::string& name : plan_.groups[group].hosts) {
        const auto host = positions.find(name);
        if (host == positions.end()) continue;
        groups_of_[host->second].push_back(group);
        if (host_steps[host->second].is_out_of_service()) out_of_group_[group].push_back(name);
      }
    }
  }

  // Empty if the host may be taken.
  [[nodiscard]] std::string why_not(std::size_t host) const {
    if (std::string why = why_not_in_its_group(host); !why.empty()) return why;
    if (needs_canary_ && out_ > 0) return "the first host has yet to succeed";
    return out_ >= plan_.max_out ? formatted("its turn, with --max-parallel {}", plan_.max_out) : "";
  }

  [[nodiscard]] std::string why_not_in_its_group(std::size_t host) const {
    for (const std::size_t group : groups_of_[host]) {
      if (std::ssize(out_of_group_[group]) >= plan_.max_per_group)
        return formatted("its turn in {}, after {}", plan_.groups[group].name,
                         backends::compress_hosts(out_of_group_[group]));
    }
    return "";
  }

  void give(std::size_t host, const std::string& name) {
    ++out_;
    for (const std::size_t group : groups_of_[host]) out_of_group_[group].push_back(name);
  }

 private:
  const RolloutPlan& plan_;
  bool needs_canary_;
  int out_;
  std::vector<std::vector<std::size_t>> groups_of_;
  std::vector<std::vector<std::string>> out_of_group_;
};

// A failed host counts against its group for as long as it is closed, so only an administrator can help.
void pause_if_blocked(Rollout& rollout, const Turns& turns) {
  if (rollout.count_out() > 0 || rollout.is_over()) return;
  for (std::size_t host = 0; host < rollout.hosts.size(); ++host) {
    if (rollout.hosts[host].step == Step::waiting && turns.why_not_in_its_group(host).empty()) return;
  }
  rollout.mode = Mode::paused;
  rollout.pause_reason = "failed hosts use up --max-per-group";
}

// Idle hosts get holds only as far as more hosts may be out. If there are too few idle hosts, every busy host
// gets a hold, and the first to become idle is taken.
void hand_out_turns(Rollout& rollout, std::vector<HostStep>& host_steps) {
  Turns turns{rollout, host_steps};
  pause_if_blocked(rollout, turns);
  int new_holds = 0;
  for (const Readiness readiness : {Readiness::ready, Readiness::idle, Readiness::overdue, Readiness::busy}) {
    for (std::size_t host = 0; host < host_steps.size(); ++host) {
      HostStep& host_step = host_steps[host];
      if (host_step.readiness() != readiness) continue;
      const std::string why_not = turns.why_not(host);
      if (!why_not.empty() || new_holds == kMaxHoldsInRound) {
        host_step.explain_wait(why_not.empty() ? "its turn" : why_not);
        continue;
      }
      if (readiness == Readiness::ready || readiness == Readiness::overdue) {
        host_step.take();
      } else if (host_step.ask_for_gap()) {
        ++new_holds;
      }
      if (readiness != Readiness::busy) turns.give(host, rollout.hosts[host].host);
    }
  }
}

}  // namespace

std::vector<Action> StateMachine::advance(Rollout& rollout, const backends::Survey& survey,
                                          const std::vector<Outcome>& outcomes, RoundTime now) {
  static const backends::HostStatusView unlisted;
  memory_.resize(rollout.hosts.size());
  Round round{rollout, now, longest_pause_, describe_closed_window(rollout.plan, now.week_minute)};
  std::vector<HostStep> host_steps;
  for (std::size_t position = 0; position < rollout.hosts.size(); ++position) {
    const auto view = survey.find(rollout.hosts[position].host);
    host_steps.emplace_back(round, position, view == survey.end() ? unlisted : view->second,
                            memory_[position]);
  }
  for (const Outcome& outcome : outcomes) host_steps.at(outcome.host).learn(outcome);
  for (HostStep& host_step : host_steps) host_step.proceed();
  if (round.may_take()) hand_out_turns(rollout, host_steps);
  for (HostStep& host_step : host_steps) host_step.give_back();
  std::ranges::stable_sort(round.actions, {}, &Action::kind);
  return std::move(round.actions);
}

}  // namespace nodeward::maintenance
