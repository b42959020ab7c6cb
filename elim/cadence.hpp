// When the ELIM samples and when it may print. Pure.
#pragma once

#include <algorithm>

#include "agent/base/clock.hpp"

namespace nodeward::elim {

// LSF's manuals allow a line every 15 s. An open LIM takes one every 5 s and falls behind on more.
inline constexpr Duration kMinGapUnderLim = std::chrono::seconds{15};

class Cadence {
 public:
  // `min_gap` is zero where no LIM is reading.
  Cadence(Duration interval, Duration min_gap, TimePoint start)
      : interval_(interval), min_gap_(min_gap), next_sample_(start + first_interval(interval)) {}

  // The first line covers a short time, so that a restarted LIM is not left without values.
  static Duration first_interval(Duration interval) {
    return std::min<Duration>(interval, std::chrono::seconds{1});
  }

  [[nodiscard]] TimePoint next_sample() const { return next_sample_; }

  // The earliest time to pass on a sibling's news: under a LIM, between samples where that delays neither.
  [[nodiscard]] TimePoint next_news(TimePoint now) const {
    const TimePoint earliest = std::max(now, quiet_until_);
    const bool fits = min_gap_ > Duration::zero() && earliest + min_gap_ <= next_sample_;
    return fits ? earliest : next_sample_;
  }

  // The earliest time for a sample that cannot wait for its turn.
  [[nodiscard]] TimePoint next_early_sample() const { return std::min(quiet_until_, next_sample_); }

  // For new settings. Their first line comes as soon as there are rates, and as the LIM allows.
  void restart(Duration interval, TimePoint now) {
    interval_ = interval;
    next_sample_ = quiet_until_ = std::max(quiet_until_, now + first_interval(interval));
  }

  void on_printed(bool sampled, TimePoint now) {
    quiet_until_ = now + min_gap_;
    if (sampled) {
      // Keep to the grid. But start afresh after an early sample, and after a stall, so as not to catch up in
      // a burst.
      next_sample_ = now >= next_sample_ && now - next_sample_ < interval_ / 2 ? next_sample_ + interval_
                                                                               : now + interval_;
    }
    next_sample_ = std::max(next_sample_, quiet_until_);
  }

 private:
  Duration interval_;
  Duration min_gap_;
  TimePoint next_sample_;
  TimePoint quiet_until_;
};

}  // namespace nodeward::elim
