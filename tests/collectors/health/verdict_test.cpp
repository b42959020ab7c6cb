#include "collectors/health/verdict.hpp"

#include "tests/support/support.hpp"

namespace nodeward::health {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TimePoint at(int second) { return TimePoint{std::chrono::seconds{second}}; }

Finding stuck(int second, std::string completed) {
  return {{"disk", "sda"},      "progress", "none",    Finding::Kind::sign,
          std::move(completed), at(second), at(second)};
}

TEST(Verdict, AFaultCountsAtOnceAndClearsOnlyAfterStayingAway) {
  Verdict verdict{std::chrono::seconds{60}};
  const Finding offline{{"disk", "sda"}, "a disk", "none"};
  EXPECT_THAT(verdict.update({offline}, at(0)),
              ElementsAre("new fault: disk sda: expected a disk, found none"));
  EXPECT_THAT(verdict.update({}, at(4)), IsEmpty());
  EXPECT_THAT(verdict.update({offline}, at(60)), IsEmpty());
  EXPECT_THAT(verdict.update({}, at(64)), IsEmpty());
  EXPECT_THAT(verdict.update({}, at(120)), IsEmpty());
  EXPECT_EQ(verdict.faults().size(), 1U);
  EXPECT_THAT(verdict.update({}, at(124)), ElementsAre("cleared: disk sda: expected a disk, found none"));
}

TEST(Verdict, ABusyDiskIsNeverStuckAndKeepsNoFaultAlive) {
  Verdict verdict{std::chrono::seconds{10}};
  const auto faults_after = [&](int second, int completed) {
    verdict.update({stuck(second, std::to_string(completed))}, at(second));
    return verdict.faults().size();
  };
  for (int second = 0; second <= 100; second += 4) EXPECT_EQ(faults_after(second, second), 0U);
  EXPECT_THAT(verdict.doubts(), IsEmpty());
  EXPECT_EQ(faults_after(104, 100), 0U);
  EXPECT_EQ(faults_after(108, 100), 1U);
  EXPECT_EQ(faults_after(112, 101), 1U);
  EXPECT_EQ(faults_after(124, 102), 0U);
}

TEST(Verdict, AnOldSightingConfirmsNothing) {
  Verdict verdict{std::chrono::seconds{60}};
  verdict.update({stuck(0, "1")}, at(0));
  EXPECT_THAT(verdict.update({stuck(0, "1")}, at(30)), IsEmpty());
}

}  // namespace
}  // namespace nodeward::health
