// One run of some checks, in a child process. A read of /sys or a call on a mount may hang and be impossible
// to kill. So the child names each step before it takes it, and the parent always knows what hangs.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "agent/base/fd.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {

// What is checked together. A site's program is a round by itself.
struct Round {
  std::vector<const Check*> checks;
  std::optional<Rule> only_rule;
};

// A step is one check, or one item that the check has begun.
using StepFindings = std::map<Subject, std::vector<Finding>>;

class Pass {
 public:
  // The steps in `hung` are skipped.
  static Result<std::unique_ptr<Pass>> start(const Round& round, const std::string& root,
                                             const settings::CollectorSettings& settings,
                                             const std::set<Subject>& hung, TimePoint now);
  Pass() = default;
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  // Puts the findings of each step that has ended into `findings`. Waits at most `wait` for the pass to end.
  void read(Duration wait, TimePoint now, StepFindings& findings);

  [[nodiscard]] bool has_ended() const { return !output_; }
  // False if its process died on the way.
  [[nodiscard]] bool is_complete() const { return is_complete_; }
  [[nodiscard]] const Subject& step() const { return step_; }
  [[nodiscard]] TimePoint step_began() const { return step_began_; }
  [[nodiscard]] bool has_named(const Subject& step) const { return named_.contains(step); }

 private:
  void take_line(std::string_view line, TimePoint now, StepFindings& findings);

  pid_t pid_ = -1;
  Fd output_;
  std::string unread_;
  TimePoint began_;
  Subject step_;
  TimePoint step_began_;
  std::vector<Finding> step_findings_;
  std::set<Subject> named_;
  bool is_complete_ = false;
};

}  // namespace nodeward::health
