#include "elim/recent_load.hpp"

#include "elim/cadence.hpp"
#include "tests/support/support.hpp"

namespace nodeward::elim {
namespace {

// A load of 95% from `start` for `length` seconds. Returns the time of the first look that shows a rise.
std::optional<double> noticed_at(double start, double length) {
  const double period = to_seconds(std::chrono::seconds{2});
  std::deque<double> looks;
  for (int number = 1; number < 30; ++number) {
    const double end = number * period;
    looks.push_back(95 * std::max(0.0, std::min(end, start + length) - std::max(end - period, start)) /
                    period);
    if (looks_of_rise(looks, 0) > 0) return end;
  }
  return std::nullopt;
}

TEST(RecentLoad, ALastingRiseShowsWithinEightSecondsAndABurstNever) {
  for (int tenths = 100; tenths < 140; ++tenths) {
    const double start = tenths / 10.0;
    EXPECT_LT(noticed_at(start, 1000).value_or(99) - start, 7.6);
    EXPECT_EQ(noticed_at(start, 4.9), std::nullopt);
  }
}

TEST(RecentLoad, AnUnevenLoadTakesLongerAndASmallRiseIsNoNews) {
  EXPECT_EQ(looks_of_rise({0, 95, 50, 95, 50}, 0), 0U);
  EXPECT_EQ(looks_of_rise({95, 50, 95, 50, 95}, 0), 5U);
  EXPECT_EQ(looks_of_rise({95, 95, 95, 95, 95}, 70), 0U);
}

TEST(RecentLoad, TheIntervalStartsAgainAfterAnEarlyLine) {
  const auto at = [](int second) { return TimePoint{std::chrono::seconds{second}}; };
  Cadence cadence{std::chrono::seconds{60}, kMinGapUnderLim, at(0)};
  cadence.on_printed(true, at(1));
  EXPECT_EQ(cadence.next_early_sample(), at(16));
  cadence.on_printed(true, at(20));
  EXPECT_EQ(cadence.next_sample(), at(80));
}

}  // namespace
}  // namespace nodeward::elim
