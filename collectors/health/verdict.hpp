// Which findings are faults. A sign that may pass must last a while first, and a fault must stay away for a
// while before it clears, so that a host does not flap. Pure.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "collectors/health/finding.hpp"

namespace nodeward::health {

class Verdict {
 public:
  // `noun` is for the messages.
  explicit Verdict(Duration clear_time, std::string_view noun = "fault")
      : clear_time_(clear_time), noun_(noun) {}

  // The faults for which `is_outdated` holds will clear as soon as they are not seen, because their rows have
  // changed.
  void on_new_settings(Duration clear_time, const std::function<bool(const Subject&)>& is_outdated);

  // `seen` is all that the checks last found. Returns a message for each fault that has come or gone.
  // A fault stays while `is_awaited` says that its check has yet to answer.
  std::vector<std::string> update(const std::vector<Finding>& seen, TimePoint now,
                                  const std::function<bool(const Subject&)>& is_awaited = {});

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
    bool is_outdated = false;
  };

  Duration clear_time_;
  std::string_view noun_;
  std::map<Subject, Sign> signs_;
  std::map<Subject, Fault> faults_;
};

}  // namespace nodeward::health
