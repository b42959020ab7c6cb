// Steps that are checked together, again and again: all the built-in checks, or one of the site's programs.
#pragma once

#include "collectors/health/check.hpp"
#include "collectors/prober.hpp"

namespace nodeward::health {

class Round {
 public:
  // The built-in checks.
  Round(const settings::CollectorSettings& settings, Duration period);
  // If `remembered_as` is not empty, the program's result serves later runs with that name for its period.
  Round(const settings::CollectorSettings& settings, const Rule& program, std::string remembered_as);

  // Starts a pass if one is due, and then waits at most `wait` for it.
  void advance(const std::string& root, TimePoint now, Duration wait);
  [[nodiscard]] TimePoint deadline() const { return deadline_; }

  // What the steps last found, and which of them hang.
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  // Each step has answered or failed once, or has hung for long enough to be judged.
  [[nodiscard]] bool has_all_answers() const { return has_all_answers_; }
  [[nodiscard]] bool has_hung_step() const { return has_hung_step_; }

 private:
  struct PlannedStep {
    const Check* check;
    Step step;
  };

  void plan(const std::string& root);
  void add_steps(const Check& check, Inspection& node);
  [[nodiscard]] std::string run_step(const PlannedStep& planned, const std::string& key);
  [[nodiscard]] bool is_ignored(const Subject& subject) const;
  void gather(TimePoint now);
  [[nodiscard]] std::optional<Finding> judge_hang(const PlannedStep& planned, Duration stuck_for,
                                                  TimePoint now) const;

  const settings::CollectorSettings& settings_;
  Duration period_;
  std::optional<Rule> program_;
  std::string remembered_as_;
  std::map<std::string_view, Rules> rules_;          // by check
  std::multimap<std::string, std::string> ignored_;  // checks, and patterns of items
  std::optional<Inspection> planner_;
  std::optional<Inspection> inspector_;  // only in the child
  std::vector<PlannedStep> steps_;
  collectors::Prober prober_;
  TimePoint next_pass_;
  TimePoint deadline_;
  std::vector<Finding> findings_;
  bool has_all_answers_ = false;
  bool has_hung_step_ = false;
};

}  // namespace nodeward::health
