// Which findings are faults. A sign that may pass must last a while first, and a fault must stay away for a
// while before it clears, so that a host does not flap. Pure.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collectors/health/finding.hpp"

namespace nodeward::health {

class Verdict {
 public:
  explicit Verdict(Duration clear_time) : clear_time_(clear_time) {}

  // `seen` is all that the checks last found. Returns a message for each fault that has come or gone.
  std::vector<std::string> update(const std::vector<Finding>& seen, TimePoint now);

  [[nodiscard]] std::vector<Finding> faults() const;
  // The signs that may still pass, and that have shown no progress.
  [[nodiscard]] std::vector<Finding> doubts() const;

 private:
  struct Sign {
    Finding finding;
    bool has_progressed = false;
  };
  struct Fault {
    Finding finding;
    std::optional<TimePoint> gone_since;
  };

  Duration clear_time_;
  std::map<Subject, Sign> signs_;
  std::map<Subject, Fault> faults_;
};

}  // namespace nodeward::health
