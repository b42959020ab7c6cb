// The decisions of a rollout. Pure: a survey and the time go in, and the record changes and actions come out.
//
// The caller saves the record before it takes the actions. No action is assumed to have worked: the next
// survey shows whether it did. So a fresh StateMachine can go on from any saved record. The caller must make
// sure that a survey is newer than the actions before it.
#pragma once

#include <map>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/ops/maintenance/rollout.hpp"

namespace nodeward::maintenance {

// If no controller acts on a hold, it ends by itself after this time. Where answers are stale, the controller
// sees the hold that much later, and may first have to wait that long after another action.
inline std::chrono::seconds hold_time(Duration staleness) {
  return std::chrono::seconds{60} + 2 * std::chrono::ceil<std::chrono::seconds>(staleness);
}

struct RoundTime {
  TimePoint steady;
  UnixTime wall = 0;
  int week_minute = 0;  // local time
};

struct Action {
  // In the order in which they are taken.
  enum class Kind { close, open, withdraw, remote_step, hold };

  Kind kind;
  std::size_t host = 0;
  std::string text;        // the reason for a close, or the job to withdraw
  int slots = 0;           // the host's
  bool is_repeat = false;  // of a remote step
};

enum class Verdict { passed, wants_reboot, not_yet, failed, interrupted, no_answer };

// The result of a remote step, or of an action that the scheduler refused.
struct Outcome {
  Action::Kind kind;
  std::size_t host = 0;
  Step step;  // at which the action was taken
  Verdict verdict = Verdict::no_answer;
  std::string detail;
};

class StateMachine {
 public:
  // A failed try is repeated after a pause that grows to `longest_pause`.
  explicit StateMachine(Duration longest_pause) : longest_pause_(longest_pause) {}

  std::vector<Action> advance(Rollout& rollout, const backends::Survey& survey,
                              const std::vector<Outcome>& outcomes, RoundTime now);

  // State that need not survive a crash. Time limits start afresh after one, because the delay may have been
  // ours.
  struct Memory {
    std::optional<Step> step;  // the step that the other fields are about
    TimePoint entered;
    TimePoint next_try;
    std::optional<TimePoint> silent_since;
    std::optional<TimePoint> idle_since;
    bool awaits_reply = false;
    bool can_read_stage = false;
    int remote_steps = 0;
    int failed_probes = 0;
    int refusals = 0;
    std::map<std::string, TimePoint> unstarted_since;  // by the job id of a remote step
  };

 private:
  Duration longest_pause_;
  std::vector<Memory> memory_;
};

}  // namespace nodeward::maintenance
