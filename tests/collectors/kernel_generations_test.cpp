// One made-up workload, counted as each generation of Linux counts it. Our figures must match the workload.
#include <random>

#include "collectors/diskstats.hpp"
#include "tests/support/properties.hpp"

namespace nodeward::collectors {
namespace {

using Microseconds = std::int64_t;

constexpr Microseconds kInterval = 2'000'000;
// Counters hold whole milliseconds, and io_ticks whole jiffies. Over many requests the rounding nearly
// cancels.
constexpr double kRoundingPoints = 0.3;
constexpr double kJiffyPoints = 6;

enum class Kernel {
  to_4_20,
  idle_nvme_fault,  // 4.17 to 4.20, and CentOS 7.6: columns 13 and 14 follow the clock
  from_5_0,
  from_5_7,
  from_6_10
};

struct Request {
  enum Kind { kRead, kWrite, kDiscard, kFlush };

  Microseconds start;
  Microseconds end;
  std::size_t kind;
};

struct Workload {
  Microseconds jiffy;
  std::vector<Request> requests;  // by start; all lie within the interval
};

// Several streams, each with one request at a time and a pause after it.
Workload any_workload() {
  std::mt19937 random{*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>())};
  const auto near = [&](Microseconds usual) {
    return std::uniform_int_distribution<Microseconds>{usual / 2, usual * 3 / 2}(random);
  };
  Workload workload{.jiffy = *rc::gen::element<Microseconds>(1000, 4000)};
  const auto service = *rc::gen::element<Microseconds>(200, 800, 3000, 12'000, 90'000);
  const auto pause = *rc::gen::element<Microseconds>(0, 300, 4000, 50'000, 3 * kInterval);
  for (int streams = *rc::gen::element(1, 1, 2, 8); streams > 0; --streams) {
    for (Microseconds start = near(pause), end = 0; (end = start + near(service)) <= kInterval;
         start = end + near(pause))
      workload.requests.push_back({start, end, random() % 4});
  }
  std::ranges::sort(workload.requests, {}, &Request::start);
  return workload;
}

Microseconds true_busy_time(const Workload& workload) {
  Microseconds busy = 0;
  Microseconds covered_until = 0;
  for (const Request& request : workload.requests) {
    busy += std::max<Microseconds>(0, request.end - std::max(request.start, covered_until));
    covered_until = std::max(covered_until, request.end);
  }
  return busy;
}

// At each start and end the kernel looks at the jiffy clock. The generations differ in what they then add.
Microseconds io_ticks_time(const Workload& workload, Kernel kernel) {
  if (kernel == Kernel::idle_nvme_fault) return kInterval;
  std::vector<std::pair<Microseconds, int>> events;  // the time, and the change of the requests in flight
  for (const Request& request : workload.requests)
    events.insert(events.end(), {{request.start, 1}, {request.end, -1}});
  std::ranges::sort(events);
  std::int64_t jiffies = 0;
  std::int64_t stamp = 0;
  int in_flight = 0;
  for (const auto& [time, change] : events) {
    const std::int64_t passed = time / workload.jiffy - std::exchange(stamp, time / workload.jiffy);
    if (kernel == Kernel::from_5_0 || (kernel == Kernel::from_5_7 && change > 0)) {
      jiffies += passed > 0 ? 1 : 0;
    } else if (in_flight > 0) {
      jiffies += passed;
    }
    in_flight += change;
  }
  return jiffies * workload.jiffy;
}

std::string diskstats_line(const Workload& workload, Kernel kernel) {
  const std::size_t kinds = kernel == Kernel::to_4_20 ? 2 : kernel < Kernel::from_5_7 ? 3 : 4;
  std::array<std::int64_t, 4> count{};
  std::array<Microseconds, 4> time{};
  Microseconds column_14 = kernel == Kernel::idle_nvme_fault ? kInterval : 0;
  for (const Request& request : workload.requests) {
    // A kernel with no columns for discards or flushes counts them as writes.
    const std::size_t kind = request.kind < kinds ? request.kind : std::size_t{Request::kWrite};
    const Microseconds taken = request.end - request.start;
    ++count.at(kind);
    time.at(kind) += taken;
    column_14 += kernel == Kernel::from_5_0 ? taken - taken % workload.jiffy : taken;
  }
  const auto four = [&](std::size_t kind) {
    return formatted(" {0} 0 {0} {1}", count.at(kind), time.at(kind) / 1000);
  };
  return formatted(
      "8 0 sda{}{} 0 {} {}{}{}", four(Request::kRead), four(Request::kWrite),
      io_ticks_time(workload, kernel) / 1000, column_14 / 1000, kinds > 2 ? four(Request::kDiscard) : "",
      kinds > 3 ? formatted(" {} {}", count[Request::kFlush], time[Request::kFlush] / 1000) : "");
}

double percent_of_interval(Microseconds time) { return 100 * static_cast<double>(time) / kInterval; }

RC_GTEST_PROP(KernelGenerations, OurFiguresAreTheWorkloadsWhereverTheCountersAllow, ()) {
  const Workload workload = any_workload();
  Microseconds summed = 0;
  Microseconds longest = 0;
  for (const Request& request : workload.requests) {
    summed += request.end - request.start;
    longest = std::max(longest, request.end - request.start);
  }
  const double true_busy = percent_of_interval(true_busy_time(workload));
  const bool has_overlaps = summed > true_busy_time(workload);

  for (const Kernel kernel :
       {Kernel::to_4_20, Kernel::idle_nvme_fault, Kernel::from_5_0, Kernel::from_5_7, Kernel::from_6_10}) {
    const std::string line = diskstats_line(workload, kernel);
    RC_LOG() << line << "\n";
    const DiskChange change =
        change_between({}, parse_disk_line(line).value_or(DiskLine{}).counters).value_or(DiskChange{});
    const DiskFigures ours = figures_of(change, std::chrono::microseconds{kInterval});

    RC_ASSERT(std::abs(100 * ours.queue_length - percent_of_interval(summed)) < kRoundingPoints);
    RC_ASSERT(ours.busy_percent < percent_of_interval(summed) + kRoundingPoints);
    // Where io_ticks is too high, the summed time corrects it fully only if no two requests overlap.
    const bool overcounts = kernel != Kernel::to_4_20 && kernel != Kernel::from_6_10;
    if (!overcounts || !has_overlaps) RC_ASSERT(ours.busy_percent < true_busy + kJiffyPoints);
    // 5.0 to 5.6 skip the jiffies in which no request starts or ends. 5.7 to 6.9 skip them before a start.
    const bool undercounts = longest > workload.jiffy &&
                             (kernel == Kernel::from_5_0 || (kernel == Kernel::from_5_7 && has_overlaps));
    if (!undercounts) RC_ASSERT(ours.busy_percent > true_busy - kJiffyPoints);
  }
}

}  // namespace
}  // namespace nodeward::collectors
