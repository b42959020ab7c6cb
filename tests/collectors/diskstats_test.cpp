#include "collectors/diskstats.hpp"

#include "collectors/block_device.hpp"
#include "collectors/disk_load.hpp"
#include "tests/support/properties.hpp"

namespace nodeward::collectors {
namespace {

using namespace std::chrono_literals;

std::uint32_t any_32() { return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()); }
std::uint32_t below(std::uint32_t limit) { return any_32() % limit; }
// Half of the time just short of the wrap.
std::uint32_t any_ms() { return *rc::gen::arbitrary<bool>() ? any_32() : ~below(1000); }

DiskCounters any_counters() {
  DiskCounters counters{.flushes = any_32(), .flush_ms = any_ms(), .busy_ms = any_ms()};
  for (auto& kind : counters.requests)
    kind = {1 + std::uint64_t{any_32()} * 1000, 1 + std::uint64_t{any_32()} * 1000, any_ms()};
  return counters;
}

RC_GTEST_PROP(DiskCounters, TheChangeIsWhatWasAddedWhereverEachTimeWraps, ()) {
  const DiskCounters before = any_counters();
  const DiskChange added{.completed = below(100000),
                         .sectors_moved = any_32(),
                         .request_ms = any_32(),
                         .flush_ms = any_32(),
                         .busy_ms = below(60000)};
  DiskCounters after = before;
  auto& kind = after.requests.at(below(2));
  kind.completed += added.completed;
  kind.sectors += added.sectors_moved;
  kind.ms += static_cast<std::uint32_t>(added.request_ms);
  after.busy_ms += static_cast<std::uint32_t>(added.busy_ms);
  after.flush_ms += static_cast<std::uint32_t>(added.flush_ms);
  RC_ASSERT(change_between(before, after) == added);
}

RC_GTEST_PROP(DiskCounters, AnyCountThatFallsIsAReset, ()) {
  const DiskCounters before = any_counters();
  DiskCounters after = before;
  auto& kind = after.requests.at(below(3));
  std::uint64_t& count = *rc::gen::arbitrary<bool>() ? kind.completed : kind.sectors;
  count = any_32() % count;
  RC_ASSERT(!change_between(before, after));
}

RC_GTEST_PROP(DiskCounters, BusyIsTheLeastOfBothSharesAndOneHundred, ()) {
  const DiskChange change{.completed = 1 + below(1000),
                          .request_ms = below(120000),
                          .busy_ms = below(120000),
                          .in_flight_throughout = below(3)};
  const std::uint32_t elapsed_ms = 1 + below(90000);
  const double busy = figures_of(change, elapsed_ms * 1ms).busy_percent;
  const auto min_ms =
      static_cast<double>(std::min({change.busy_ms, change.request_ms, std::uint64_t{elapsed_ms}}));
  RC_ASSERT(std::abs(busy * elapsed_ms / 100 - min_ms) < 1e-6);
}

RC_GTEST_PROP(DiskCounters, ALineReadsBackWhateverItsWidth, ()) {
  DiskCounters counters = any_counters();
  const std::uint32_t columns = *rc::gen::element(14U, 18U, 20U, 23U);
  if (columns < 18) counters.requests[2] = {};
  if (columns < 20) counters.flushes = counters.flush_ms = 0;
  const auto four = [&](std::size_t i) {
    const auto& kind = counters.requests.at(i);
    return formatted(" {} 9 {} {}", kind.completed, kind.sectors, kind.ms);
  };
  std::string line = formatted("   8  16 sdb{}{} 0 {} {}", four(0), four(1), counters.busy_ms, any_ms());
  line += (columns >= 18 ? four(2) : "") +
          (columns >= 20 ? formatted(" {} {}", counters.flushes, counters.flush_ms) : "");
  if (columns > 20) line += " 7 7 7";
  const auto parsed = parse_disk_line(line);
  RC_ASSERT(parsed && parsed->name == "sdb" && parsed->counters == counters);
}

TEST(DiskLine, ShortAndMalformedLinesAreSkipped) {
  for (const char* line :
       {"", "8 1 sda1 35 40 50 60", "8 0 sda 1 2 3 4 5 6 7 8 9 1x 11", "8 0 sda 1 2 3 4 5 6 7 8 9 -1 11"}) {
    EXPECT_FALSE(parse_disk_line(line)) << line;
  }
}

TEST(DiskFigures, AHungDiskIsFullyBusyButOneThatFlushesIsNotHung) {
  const DiskFigures hung = figures_of({.in_flight_throughout = 3}, 10s);
  EXPECT_EQ(hung.busy_percent, 100);
  EXPECT_EQ(hung.queue_length, 3);
  EXPECT_EQ(hung.await_ms, 10000);
  EXPECT_EQ(figures_of({.flushes = 1, .flush_ms = 100, .busy_ms = 100, .in_flight_throughout = 1}, 10s)
                .busy_percent,
            1);
}

TEST(DeviceNames, TellPartitionsAndPaths) {
  EXPECT_TRUE(is_partition_of("sda12", "sda"));
  EXPECT_TRUE(is_partition_of("cciss/c0d0p1", "cciss/c0d0"));
  EXPECT_FALSE(is_partition_of("sdaa", "sda"));
  EXPECT_FALSE(is_partition_of("nvme0n10", "nvme0n1"));
  EXPECT_EQ(nvme_head_of("nvme10c3n12"), "nvme10n12");
  EXPECT_EQ(nvme_head_of("nvme0n1"), std::nullopt);
}

// Like a disk with many partitions, each record of smaps fills much of a page.
TEST(KernelFile, ReadsPastAShortReadInProc) {
  KernelFile file;
  for (int sample = 0; sample < 2; ++sample) {
    EXPECT_THAT(std::string{file.read("", "/proc/self/smaps").value_or("")}, HasSubstr("[stack]"));
  }
}

// What changes under a running ELIM, which --replay cannot show: it reads /sys afresh for every root.
class LiveDisks : public testing::Test {
 protected:
  void SetUp() override {
    tree.write("sys/block/sda/device/model", "");
    tree.write("sys/block/sda/queue/rotational", "1\n");
    tree.write("sys/block/sda/diskseq", "1\n");
    tree.write("sys/kernel/uevent_seqnum", "1\n");
    busy_after(0);
  }

  std::optional<double> busy_after(unsigned busy_ms) {
    total_ms += busy_ms;
    tree.write("proc/diskstats", formatted("8 0 sda {0} 0 {0} {0} 0 0 0 0 0 {0} {0}\n", total_ms));
    disks.collect({tree.root(), 1s, settings, [](std::string_view) {}});
    return disks.disks(&DiskFigures::busy_percent).value;
  }

  TempTree tree;
  settings::CollectorSettings settings;
  DiskLoad disks;
  unsigned total_ms = 1000;
};

TEST_F(LiveDisks, AccountingSwitchedOffIsNoticedAtOnce) {
  EXPECT_EQ(busy_after(0), 0);
  tree.write("sys/block/sda/queue/iostats", "0\n");
  EXPECT_EQ(busy_after(0), std::nullopt);
  tree.write("sys/block/sda/queue/iostats", "1\n");
  EXPECT_EQ(busy_after(100), std::nullopt) << "only part of this interval was counted";
  EXPECT_EQ(busy_after(300), 30);
}

TEST_F(LiveDisks, ADiskThatGoesOfflineWithNoEventIsNoticedAtOnce) {
  tree.write("sys/block/sda/device/state", "running\n");
  tree.write("sys/kernel/uevent_seqnum", "2\n");
  EXPECT_EQ(busy_after(100), 10);
  tree.write("sys/block/sda/device/state", "offline\n");
  EXPECT_EQ(busy_after(0), std::nullopt);
  tree.write("sys/block/sda/device/state", "running\n");
  EXPECT_EQ(busy_after(0), 0);
}

TEST_F(LiveDisks, ADiskSwappedUnderOneNameGetsANewBaselineAndClass) {
  tree.write("sys/block/sda/diskseq", "2\n");
  tree.write("sys/block/sda/queue/rotational", "0\n");
  tree.write("sys/kernel/uevent_seqnum", "2\n");
  EXPECT_EQ(busy_after(900), std::nullopt);
  EXPECT_EQ(busy_after(200), 20);
  EXPECT_EQ(disks.ssds(&DiskFigures::busy_percent).value, 20);
}

TEST_F(LiveDisks, AMountRuleTakesHoldWhenTheMountAppears) {
  settings.disk_rules.push_back({.devices = "/scratch", .rotational = false});
  tree.write("proc/self/mountinfo", "1 0 0:20 / / rw - nfs server:/root rw\n");
  busy_after(100);
  EXPECT_FALSE(disks.ssds(&DiskFigures::busy_percent).present);
  tree.write("proc/self/mountinfo",
             "1 0 0:20 / / rw - nfs server:/root rw\n2 1 8:0 / /scratch rw - xfs /dev/sda rw\n");
  EXPECT_EQ(busy_after(400), 40);
  EXPECT_EQ(disks.ssds(&DiskFigures::busy_percent).value, 40);
}

}  // namespace
}  // namespace nodeward::collectors
