// Steps that are checked together, again and again: all the built-in checks, or one of the site's programs.
#pragma once

#include "agent/base/text.hpp"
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
  // The same, for the steps that can close the host.
  [[nodiscard]] bool has_verdict() const { return has_verdict_; }
  [[nodiscard]] bool has_hung_step() const { return has_hung_step_; }
  [[nodiscard]] bool may_yet_close_for(const Subject& subject) const {
    return !has_verdict_ &&
           (program_ ? subject.item == printable(program_->item) : subject.check != kProgramCheck.name);
  }
  [[nodiscard]] bool is_program() const { return program_.has_value(); }

 private:
  struct PlannedStep {
    const Check* check;
    Step step;
    bool warns;
  };
  using Patterns = std::multimap<std::string, std::string>;  // checks, and patterns of items

  void plan(const std::string& root);
  void add_rules(const Check& check);
  void add_steps(const Check& check, bool warns);
  void add_finding(Finding finding, const PlannedStep& planned);
  [[nodiscard]] std::string run_step(const PlannedStep& planned, const std::string& key);
  static bool matches(const Patterns& patterns, const Subject& subject);
  void gather(TimePoint now);
  [[nodiscard]] std::optional<Finding> judge_hang(const PlannedStep& planned, Duration stuck_for,
                                                  TimePoint now) const;

  const settings::CollectorSettings& settings_;
  Duration period_;
  std::optional<Rule> program_;
  std::string remembered_as_;
  std::map<std::string_view, Rules> rules_;  // by check
  Patterns ignored_;
  Patterns softened_;
  std::optional<Inspection> planner_;
  std::optional<Inspection> inspector_;  // only in the child
  std::vector<PlannedStep> steps_;
  collectors::Prober prober_;
  TimePoint next_pass_;
  TimePoint deadline_;
  std::vector<Finding> findings_;
  bool has_all_answers_ = false;
  bool has_verdict_ = false;
  bool has_hung_step_ = false;
};

}  // namespace nodeward::health
