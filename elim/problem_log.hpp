// Problems go to syslog and to stderr, rate-limited. Neither may ever hold up a line.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "agent/base/clock.hpp"

namespace nodeward::elim {

// Lets one message through once an hour, and all of them together at 20 at once and then one a minute.
class RateLimit {
 public:
  bool admits(std::string_view message, TimePoint now);

 private:
  std::map<std::string, TimePoint, std::less<>> last_admitted_;
  TimePoint paid_until_;
};

class ProblemLog {
 public:
  explicit ProblemLog(std::string program) : program_(std::move(program)) {}

  // Each line of `message` is logged as one entry.
  void report(std::string_view message, TimePoint now);

 private:
  std::string program_;
  RateLimit limit_;
};

}  // namespace nodeward::elim
