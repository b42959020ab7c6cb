// Runs the health checks again and again. It owns no loop: the caller calls advance() at deadline().
#pragma once

#include <algorithm>

#include "agent/base/warn.hpp"
#include "collectors/health/pass.hpp"
#include "collectors/health/verdict.hpp"

namespace nodeward::health {

class Watch {
 public:
  // Every fault must fit in a line within 20 s, and lines are 15 s apart.
  static constexpr Duration kUsualPeriod = std::chrono::seconds{4};

  // `log` is told of each change.
  Watch(settings::CollectorSettings settings, Warn log, Duration period = kUsualPeriod);

  // Starts the passes that are due, and waits at most `wait` for the built-in checks.
  void advance(const std::string& root, TimePoint now, Duration wait);
  [[nodiscard]] TimePoint deadline() const { return deadline_; }

  // Until every check has once passed, the node has a fault that says so.
  [[nodiscard]] std::vector<Finding> faults() const;
  // The checks could not be run, so the absence of faults means nothing.
  [[nodiscard]] bool is_blind() const { return std::ranges::any_of(tasks_, &Task::has_failed); }

  [[nodiscard]] bool has_all_answers() const { return std::ranges::all_of(tasks_, &Task::has_answered); }
  [[nodiscard]] bool has_hung_step() const {
    return std::ranges::any_of(tasks_, [](const Task& task) { return !task.hung_passes.empty(); });
  }
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }

 private:
  struct Task {
    Round round;
    Duration period;
    Duration longest_step;  // a step that takes longer is hung
    TimePoint next_pass;
    std::unique_ptr<Pass> pass;
    std::vector<std::unique_ptr<Pass>> hung_passes;
    StepFindings findings;
    bool has_answered = false;
    bool has_failed = false;
  };

  void start_pass(Task& task, const std::string& root, TimePoint now);
  void follow_pass(Task& task, TimePoint now, Duration wait);
  void add_findings(const Task& task, TimePoint now, std::vector<Finding>& seen);

  settings::CollectorSettings settings_;
  Warn log_;
  std::vector<Task> tasks_;
  Verdict verdict_;
  TimePoint deadline_;
  bool has_passed_ = false;
  std::size_t changes_ = 0;
};

struct Examination {
  std::vector<Finding> faults;
  std::vector<Finding> doubts;  // only for a captured root, in which no time passes
};

// Checks the node once. That takes up to kPatience if a sign may pass, and as long as the site's programs do.
Result<Examination> examine_once(const std::string& root, const settings::CollectorSettings& settings);

}  // namespace nodeward::health
