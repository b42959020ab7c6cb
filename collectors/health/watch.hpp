// Runs the health checks again and again. It owns no loop: the caller calls advance() at deadline().
#pragma once

#include <algorithm>
#include <list>

#include "agent/base/warn.hpp"
#include "collectors/health/round.hpp"
#include "collectors/health/verdict.hpp"

namespace nodeward::health {

class Watch {
 public:
  // A hang must be a fault within 15 s: this, up to 2 s to find all that hang, and kPatience.
  static constexpr Duration kUsualPeriod = std::chrono::seconds{4};

  // `log` is told of each change. For `remembered_as`, see Round.
  Watch(settings::CollectorSettings settings, Warn log, Duration period = kUsualPeriod,
        std::string remembered_as = "");
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Keeps what is known of the node. The fault of a row that has gone clears with the next pass.
  void change_settings(settings::CollectorSettings settings);

  // Starts the passes that are due, and waits at most `wait` for the built-in checks.
  void advance(const std::string& root, TimePoint now, Duration wait);
  [[nodiscard]] TimePoint deadline() const { return deadline_; }

  // Until every check has once passed, the node has a fault that says so.
  [[nodiscard]] std::vector<Finding> faults() const;
  // What the rows that say `warn` have found, or could not look at.
  [[nodiscard]] std::vector<Finding> warnings() const;
  // What could not be looked at. While there is any, the absence of faults means nothing.
  [[nodiscard]] const std::vector<Finding>& unknowns() const { return unknowns_; }

  [[nodiscard]] bool has_all_answers() const { return std::ranges::all_of(rounds_, &Round::has_all_answers); }
  [[nodiscard]] bool has_hung_step() const { return std::ranges::any_of(rounds_, &Round::has_hung_step); }
  // The signs that may still pass.
  [[nodiscard]] std::vector<Finding> doubts() const;

 private:
  void start_rounds(bool with_programs);

  settings::CollectorSettings settings_;
  Warn log_;
  Duration period_;
  std::string remembered_as_;
  std::list<Round> rounds_;
  Verdict verdict_;
  Verdict warnings_;
  std::vector<Finding> unknowns_;
  TimePoint deadline_;
  bool has_passed_ = false;
  std::size_t changes_ = 0;
};

struct Examination {
  std::vector<Finding> faults;
  std::vector<Finding> unknowns;
  std::vector<Finding> warnings;
  std::vector<Finding> doubts;  // only for a captured root, in which no time passes
};

// Checks the node once. That takes up to kPatience if a sign may pass, and as long as the site's programs do.
Examination examine_once(const std::string& root, const settings::CollectorSettings& settings,
                         const std::string& remembered_as = "");

}  // namespace nodeward::health
