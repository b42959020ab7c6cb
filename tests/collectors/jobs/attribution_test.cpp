#include "collectors/jobs/attribution.hpp"

#include <random>

#include "tests/support/properties.hpp"

namespace nodeward::jobs {
namespace {

using namespace std::chrono_literals;
using Kind = BlockEvent::Kind;

constexpr DeviceNumber kDisk{8, 0};
constexpr DeviceNumber kVolume{253, 0};
constexpr pid_t kWorker = 9;  // a kernel thread
constexpr int kPeriodMs = 200;

TimePoint at(int ms) { return TimePoint{1h + std::chrono::milliseconds{ms}}; }

struct Request {
  pid_t pid;
  int from_ms;
  int to_ms;
  bool is_through_volume;
};

// A kernel thread issues each request, and an interrupt ends it, so only the first event has the true pid.
std::vector<BlockEvent> events_of(const std::vector<Request>& requests) {
  std::vector<BlockEvent> events;
  std::uint64_t sector = 0;
  for (const Request& request : requests) {
    sector += 64;
    const auto add = [&](Kind kind, TimePoint time, pid_t pid) -> BlockEvent& {
      return events.emplace_back(BlockEvent{.time = time,
                                            .kind = kind,
                                            .pid = pid,
                                            .sectors = 8,
                                            .device = kDisk,
                                            .sector = sector + 1'000'000});
    };
    BlockEvent& first = add(Kind::queue, at(request.from_ms) - 2us, request.pid);
    if (request.is_through_volume) {
      first.device = kVolume;
      first.sector = sector;
      BlockEvent& remap = add(Kind::remap, at(request.from_ms) - 1us, kWorker);
      remap.old_device = kVolume;
      remap.old_sector = sector;
      add(Kind::queue, at(request.from_ms) - 1us, kWorker);
    }
    add(Kind::issue, at(request.from_ms), kWorker);
    add(Kind::complete, at(request.to_ms), 0);
  }
  return events;
}

DeviceUse attribute(std::vector<BlockEvent> events, std::vector<Period> losses = {}) {
  return Attribution{}.add(
      {std::move(events), {at(0), at(kPeriodMs)}, std::move(losses)}, {{kDisk, kDisk}},
      [](pid_t pid) { return pid <= kWorker ? TaskKind::kernel_thread : TaskKind::process; });
}

// The definition, one millisecond at a time.
std::map<pid_t, double> true_seconds(const std::vector<Request>& requests) {
  std::map<pid_t, double> seconds;
  for (int ms = 0; ms < kPeriodMs; ++ms) {
    const auto is_there = [&](const Request& each) { return each.from_ms <= ms && ms < each.to_ms; };
    const auto sharing = static_cast<double>(std::ranges::count_if(requests, is_there));
    for (const Request& request : requests) seconds[request.pid] += is_there(request) ? 1e-3 / sharing : 0;
  }
  return seconds;
}

std::vector<Request> random_requests() {
  std::vector<Request> requests(*rc::gen::inRange<std::size_t>(1, 40));
  for (Request& request : requests) {
    const int from_ms = *rc::gen::inRange(1, kPeriodMs - 30);
    request = {*rc::gen::inRange(100, 104), from_ms, from_ms + *rc::gen::inRange(1, 30),
               *rc::gen::arbitrary<bool>()};
  }
  return requests;
}

void assert_shares(DeviceUse use, const std::vector<Request>& requests) {
  for (const auto& [pid, seconds] : true_seconds(requests))
    RC_ASSERT(std::abs(use.by_disk[kDisk][{pid}].seconds - seconds) < 1e-9);
}

RC_GTEST_PROP(Attribution, GivesEachItsTrueTimeInAnyOrder, (unsigned seed)) {
  const std::vector<Request> requests = random_requests();
  std::vector<BlockEvent> events = events_of(requests);
  std::ranges::shuffle(events, std::mt19937{seed});
  assert_shares(attribute(events), requests);
}

RC_GTEST_PROP(Attribution, ARequestWhoseEndWasLostSpoilsNoOther, ()) {
  std::vector<Request> requests = random_requests();
  std::vector<BlockEvent> events = events_of(requests);
  events.pop_back();
  requests.pop_back();
  assert_shares(attribute(events), requests);
}

RC_GTEST_PROP(Attribution, WithAnyEventsLostNobodyGetsMoreThanItsRequestsLasted, (unsigned seed)) {
  const std::vector<Request> requests = random_requests();
  std::vector<BlockEvent> events = events_of(requests);
  std::ranges::shuffle(events, std::mt19937{seed});
  events.resize(*rc::gen::inRange<std::size_t>(0, events.size()));
  std::map<pid_t, double> lasted;
  for (const Request& request : requests) lasted[request.pid] += 1e-3 * (request.to_ms - request.from_ms);
  double all = 0;
  DeviceUse use = attribute(events);
  for (const auto& [owner, its] : use.by_disk[kDisk]) {
    RC_ASSERT(its.seconds > -1e-9);
    if (owner.pid > kWorker) RC_ASSERT(its.seconds < lasted[owner.pid] + 1e-9);
    all += its.seconds;
  }
  RC_ASSERT(all < 1e-3 * kPeriodMs);
}

RC_GTEST_PROP(Attribution, TheTimeOfAKnownLossIsLeftOut, ()) {
  std::vector<Request> requests = random_requests();
  const std::vector<BlockEvent> events = events_of(requests);
  const DeviceUse use = attribute(events, {{at(80) - 500us, at(120) - 500us}});
  std::erase_if(requests, [](const Request& each) { return each.to_ms >= 80 && each.from_ms < 120; });
  RC_ASSERT(use.traced == 160ms);
  assert_shares(use, requests);
}

TEST(Attribution, MergedBiosGoToTheFirstAndAFlushersWritesAreWriteback) {
  const auto event = [](int ms, Kind kind, pid_t pid, std::uint64_t sector, std::uint32_t sectors) {
    return BlockEvent{at(ms), kind, true, false, false, pid, sectors, kDisk, {}, sector};
  };
  DeviceUse use = attribute({event(1, Kind::queue, kWorker, 0, 8), event(2, Kind::queue, kWorker, 8, 8),
                             event(3, Kind::issue, 100, 0, 16), event(13, Kind::complete, 0, 0, 16)});
  ASSERT_EQ(use.by_disk[kDisk].size(), 1U);
  const Use& its = use.by_disk[kDisk][{kWorker, true}];
  EXPECT_NEAR(its.seconds, 0.010, 1e-9);
  EXPECT_EQ(its.written_bytes, 8192);
}

}  // namespace
}  // namespace nodeward::jobs
