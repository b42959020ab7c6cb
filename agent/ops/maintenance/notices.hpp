// How other hosts learn of a rollout. Its record stays on the host that started it. On LSF the controller
// posts a copy beside lsf.conf, which all hosts usually share. Any scheduler shows the closes and the holds.
#pragma once

#include "agent/ops/maintenance/store.hpp"

namespace nodeward::maintenance {

class NoticeBoard {
 public:
  explicit NoticeBoard(const RolloutPlan& plan);
  // Writes only a change, or now and then to show that the controller lives.
  Result<> post(Rollout rollout);

 private:
  std::string directory_;  // empty: there is none
  std::string posted_;
  TimePoint posted_at_;
};

struct SeenRollout {
  Rollout rollout;
  bool has_controller = false;
  bool is_local = false;
  bool is_partial = false;  // only the hosts that the scheduler shows as closed or held
};

// This host's own if that is not over; else the latest of those that are posted. Fails with ENOENT if there
// is none.
Result<SeenRollout> find_latest_rollout(const RolloutStore& store, const Environment& environment);

// The latest that has left marks in the scheduler.
Result<SeenRollout> find_rollout_in_scheduler(const Environment& environment);

}  // namespace nodeward::maintenance
