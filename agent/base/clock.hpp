// Time on the monotonic clock. Decisions take it as a parameter; only loops read it.
#pragma once

#include <chrono>
#include <ctime>

namespace nodeward {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>{seconds});
}

inline timespec to_timespec(Duration duration) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(duration);
  return {.tv_sec = whole.count(), .tv_nsec = std::chrono::nanoseconds{duration - whole}.count()};
}

}  // namespace nodeward
