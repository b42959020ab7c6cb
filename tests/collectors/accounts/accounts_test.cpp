#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "agent/base/files.hpp"
#include "collectors/accounts/far_memory.hpp"
#include "collectors/accounts/findings.hpp"
#include "collectors/accounts/stopwatch.hpp"
#include "collectors/accounts/store.hpp"

namespace nodeward::accounts {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

Account a_job(const std::string& id = "812", uid_t user = 1000) {
  return {.job = id, .user = user, .host = "node07", .boot_id = "boot", .started_ms = 1767000000000};
}

// Ten seconds at a time, of which one thread loses `lost` to that part.
void live(Account& account, int steps, Part part = kRunning, double lost = 0,
          const std::optional<Episode>& episode = {}) {
  Times times{.seen = 10};
  times.work[kRunning] = 10 - lost;
  times.work[part] += lost;
  std::vector<Episode> episodes;
  if (episode) episodes.emplace_back(*episode).lost = lost;
  for (int step = 0; step < steps; ++step) account.add(account.seconds + 10, times, episodes);
}

Verdict verdict_on(const Account& account) {
  return judge(*parse_record(to_record(account)), [](uid_t /*any*/) { return "bob"; });
}

TEST(Findings, AHealthyJobHasNone) {
  Account account = a_job();
  live(account, 100, kDisk, 0.2, Episode{.cause = Cause::disk, .subject = "sda"});
  EXPECT_THAT(verdict_on(account).findings, IsEmpty());
  EXPECT_THAT(verdict_on(account).unseen, IsEmpty());
}

TEST(Findings, TheLargestComesFirstWithItsTimeAndItsCulprit) {
  Account account = a_job();
  live(account, 20, kDisk, 8, Episode{Cause::disk, "sda", "790", 1001, 0, 98, 71});
  live(account, 30);
  live(account, 50, kNfs, 9, Episode{.cause = Cause::nfs, .subject = "fs1:/proj", .level = 180, .detail = 2});
  const std::vector<Finding> findings = verdict_on(account).findings;
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_THAT(findings[0].message, HasSubstr("fs1:/proj took 180 ms an operation, against 2 ms before"));
  EXPECT_NEAR(findings[0].percent, 45, 0.1);
  EXPECT_THAT(findings[0].periods, ElementsAre(std::pair{500.0, 1000.0}));
  EXPECT_THAT(findings[1].message, HasSubstr("sda was 98% busy; 71 points were job 790 (bob)"));
}

TEST(Findings, EachCauseHasItsWords) {
  const std::vector<std::pair<Episode, std::string>> cases{
      {{.cause = Cause::threads, .level = 8, .detail = 2}, "8 busy threads shared 2 CPUs"},
      {{Cause::neighbour, "", "7", 5}, "job 7 (bob) ran on its cores"},
      {{.cause = Cause::quota, .level = 0.5}, "a quota of 0.5 CPUs"},
      {{.cause = Cause::nfs, .subject = "fs1:/"}, "fs1:/ did not answer"},
      {{.cause = Cause::paging, .level = 40, .detail = 512}, "at its limit of 512 MB"},
      {{.cause = Cause::numa, .level = 90}, "90% of its memory"},
      {{.cause = Cause::suspended}, "suspended"},
      {{.cause = Cause::asleep}, "asleep"},
      {{Cause::health, "disk sda", "it offline"}, "`disk sda` found it offline"}};
  for (const auto& [episode, words] : cases) {
    Account account = a_job();
    live(account, 10, kOther, 5, episode);
    EXPECT_THAT(verdict_on(account).findings, ElementsAre(Field(&Finding::message, HasSubstr(words))));
  }
}

TEST(Findings, SlotsThatWereNeverUsed) {
  Account account = a_job();
  account.slots = 8;
  live(account, 10);
  EXPECT_THAT(verdict_on(account).findings,
              ElementsAre(Field(&Finding::message, HasSubstr("1 of its 8 slots"))));
}

TEST(Findings, WhatWasNotSeenIsNotZero) {
  Account account = a_job();
  account.add(100, {});
  live(account, 10);
  account.unseen.insert(kUnseenCpuWaits);
  EXPECT_EQ(shares_of(account)[kCpu], std::nullopt);
  EXPECT_THAT(verdict_on(account).unseen,
              ElementsAre(HasSubstr("100 s of its life"), HasSubstr("waits for a CPU")));
}

TEST(Stopwatch, TheLastWaitOfAChildThatHasEndedIsNoSleep) {
  jobs::Process child;
  child.threads.push_back({.id = 7});
  child.threads.front().activity = jobs::Activity::disk;
  const std::array<const jobs::Process*, 1> processes{&child};
  Stopwatch stopwatch;
  stopwatch.lap({processes, 1, 1, kDisk});
  const Times last = stopwatch.lap({{}, 2, 3, kDisk}).times;
  EXPECT_EQ(last.work[kDisk], 2);
  EXPECT_EQ(last.idle, 0);
  EXPECT_EQ(stopwatch.lap({{}, 2, 5, kDisk}).times.idle, 2);
}

TEST(Stopwatch, AnOrphanThatTakesItsTimeAwayLeavesNoFalsePause) {
  jobs::Process shell;
  jobs::Process orphan;
  orphan.stat.cpu_ticks = 100;
  const std::array<const jobs::Process*, 2> both{&shell, &orphan};
  Stopwatch stopwatch;
  EXPECT_EQ(stopwatch.lap({both, 1, 1, kDisk}).times.idle, 0);
  const auto rest = std::span{both}.first(1);
  EXPECT_EQ(stopwatch.lap({rest, 1, 2, kDisk}).times.work[kRunning], 1);
  EXPECT_EQ(stopwatch.lap({rest, 1, 3, kDisk}).times.idle, 1);
}

TEST(Stopwatch, ChildrenThatAreMissedForOneLookCountOnce) {
  jobs::Process shell;
  const std::array<const jobs::Process*, 1> processes{&shell};
  Stopwatch stopwatch;
  Times all;
  // A second of work in each lap. An orphan takes 120 ticks away, and then 300 are missing for one look.
  for (const std::uint64_t ticks : {100U, 200U, 300U, 280U, 80U, 480U, 580U}) {
    shell.stat.cpu_ticks = ticks;
    all.add(stopwatch.lap({processes, 1, all.seen + 1, kDisk}).times);
  }
  EXPECT_NEAR(all.work[kRunning], 7, 0.1);
  EXPECT_NEAR(all.idle, 0, 0.1);
}

// A shell whose children all end between two looks, except those that are ready at a look.
class ShortChildren : public testing::Test {
 protected:
  // One lap of a second for each count of ready children. Returns the sum of the laps.
  Times live(int laps, std::uint64_t ticks_in_each, const std::vector<int>& ready) {
    Times all;
    for (int lap = 0; lap < laps; ++lap) {
      shell_.stat.cpu_ticks += ticks_in_each;
      shell_.threads.clear();
      for (int child = 0; child < ready[static_cast<std::size_t>(lap) % ready.size()]; ++child)
        shell_.threads.push_back({.id = ++last_id_, .start_ticks = 100 * seconds_});
      const std::array<const jobs::Process*, 1> processes{&shell_};
      all.add(stopwatch_.lap({processes, 1, static_cast<double>(++seconds_), kDisk}).times);
    }
    return all;
  }

 private:
  jobs::Process shell_;
  Stopwatch stopwatch_;
  pid_t last_id_ = 0;
  std::uint64_t seconds_ = 0;
};

TEST_F(ShortChildren, ThoseThatAreReadyAndDoNotRunWait) {
  EXPECT_NEAR(live(20, 100, {2}).work[kCpu], 20, 0.1);
  const Times beside_a_neighbour = live(20, 60, {2});
  EXPECT_NEAR(beside_a_neighbour.work[kCpu], 28, 0.1);
  EXPECT_NEAR(beside_a_neighbour.idle, 0, 0.1);
}

TEST_F(ShortChildren, SleepBetweenThemIsNoWait) {
  EXPECT_LT(live(100, 50, {0, 1, 1, 1, 0, 0}).work[kCpu], 2);
}

TEST_F(ShortChildren, ACrowdedPhaseLeavesNoWaitsToTheNext) {
  live(50, 100, {16});
  live(1, 100, {1});
  EXPECT_NEAR(live(50, 100, {1}).work[kCpu], 0, 0.1);
}

TEST(Record, AWildJobOfTenDaysStaysSmallAndKeepsItsTime) {
  Account account = a_job();
  for (int step = 0; step < 86400; ++step)
    live(account, 1, kDisk, 3.14012,
         Episode{Cause::disk, std::string(90, 'x'), std::to_string(step / 9) + std::string(90, '\t'),
                 4000000000, 0, 97.531, 12.345});
  EXPECT_LE(to_record(account).size(), 8000U);
  EXPECT_NEAR(verdict_on(account).findings.at(0).percent, 31.4, 0.1);
}

TEST(Record, AnyChangedByteIsFound) {
  Account account = a_job();
  live(account, 1, kCpu, 5, Episode{Cause::neighbour, "", "a\nb\tc\x1b[2J"});
  const std::string text = to_record(account);
  EXPECT_FALSE(text.find('\x1b') != std::string::npos);
  EXPECT_EQ(to_record(*parse_record(text)), text);
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string changed = text;
    changed[at] ^= 1;
    EXPECT_FALSE(parse_record(changed) || parse_record(text.substr(0, at))) << at;
  }
  EXPECT_THAT(parse_record("nodeward-account 2\n" + std::string(30, 'x')).error().message,
              HasSubstr("version"));
}

class Store : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(directory); }
  [[nodiscard]] std::size_t count(uid_t user) const {
    return store.find({user}, [](std::string_view warning) { FAIL() << warning; }).size();
  }

  std::string directory = testing::TempDir() + "accounts-" + std::to_string(::getpid());
  AccountStore store{directory, 50};
};

TEST_F(Store, AFloodCostsOnlyItsOwnUser) {
  ASSERT_TRUE(store.save(a_job("1", 1001)));
  for (int job = 2; job < 500; ++job) ASSERT_TRUE(store.save(a_job(std::to_string(job))));
  EXPECT_EQ(count(1001), 1U);
  EXPECT_THAT(count(1000), testing::AllOf(testing::Ge(40U), testing::Lt(50U)));
}

TEST_F(Store, RecordsAreKeptForFourteenDays) {
  for (const int days : {13, 15}) {
    ASSERT_TRUE(store.save(a_job(std::to_string(days))));
    const timespec then{std::time(nullptr) - std::time_t{days} * 86400, 0};
    ::utimensat(AT_FDCWD, formatted("{}/1000/{}@1767000000000", directory, days).c_str(),
                std::array{then, then}.data(), 0);
  }
  store.expire();
  EXPECT_THAT(store.find({}, {}), ElementsAre(Field(&Account::job, "13")));
}

TEST(FarMemory, OnlyPrivatePagesThatAreNotInterleavedCount) {
  EXPECT_EQ(parse_private_pages("7f00 default file=/lib/c mapped=9 N0=9\n7f01 default anon=5 N0=1 N1=4\n7f02 "
                                "interleave:0-1 anon=8 N0=4 N1=4\n"),
            (PagesByNode{{0, 1}, {1, 4}}));
}

}  // namespace
}  // namespace nodeward::accounts
