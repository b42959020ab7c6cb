#include "collectors/diskstats.hpp"

#include <algorithm>

#include "agent/base/text.hpp"
#include "collectors/collector.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::size_t kMinColumns = 14;
constexpr std::size_t kKnownColumns = 20;
constexpr std::size_t kDiscards = 2;
constexpr double kSectorBytes = 512;  // whatever the device's block size

std::uint32_t low_32(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

// A kernel that has lost count prints a small negative number, modulo 2^32.
std::uint32_t believable_in_flight(std::uint64_t column) {
  return static_cast<std::int32_t>(column) < 0 ? 0 : low_32(column);
}

}  // namespace

std::optional<DiskLine> parse_disk_line(std::string_view line) {
  std::array<std::uint64_t, kKnownColumns + 1> column{};  // numbered from 1
  std::string_view name;
  std::size_t count = 0;
  const char* at = line.data();
  const char* const end = at + line.size();
  while (count < kKnownColumns) {
    while (at != end && is_blank(*at)) ++at;
    if (at == end) break;
    if (++count == 3) {
      name = {at, std::find_if(at, end, is_blank)};
      at += name.size();
      continue;
    }
    const auto [next, error] = std::from_chars(at, end, column[count]);
    if (error != std::errc{} || (next != end && !is_blank(*next))) return std::nullopt;
    at = next;
  }
  if (count < kMinColumns) return std::nullopt;

  const auto requests = [&](std::size_t first) {
    return DiskCounters::Requests{column[first], column[first + 2], low_32(column[first + 3])};
  };
  return DiskLine{{low_32(column[1]), low_32(column[2])},
                  name,
                  {.requests = {requests(4), requests(8), requests(15)},
                   .flushes = column[19],
                   .flush_ms = low_32(column[20]),
                   .in_flight = believable_in_flight(column[12]),
                   .busy_ms = low_32(column[13])}};
}

DiskChange& DiskChange::operator+=(const DiskChange& other) {
  completed += other.completed;
  flushes += other.flushes;
  sectors_moved += other.sectors_moved;
  request_ms += other.request_ms;
  flush_ms += other.flush_ms;
  busy_ms += other.busy_ms;
  in_flight_throughout += other.in_flight_throughout;
  return *this;
}

std::optional<DiskChange> change_between(const DiskCounters& before, const DiskCounters& after) {
  // Times subtract modulo 2^32. Counts do not wrap in a machine's life, so one that falls is a reset.
  if (after.flushes < before.flushes) return std::nullopt;
  DiskChange change{.flushes = after.flushes - before.flushes,
                    .flush_ms = after.flush_ms - before.flush_ms,
                    .busy_ms = after.busy_ms - before.busy_ms,
                    .in_flight_throughout = std::min(before.in_flight, after.in_flight)};
  for (std::size_t kind = 0; kind < after.requests.size(); ++kind) {
    const auto& then = before.requests[kind];
    const auto& now = after.requests[kind];
    if (now.completed < then.completed || now.sectors < then.sectors) return std::nullopt;
    change.completed += now.completed - then.completed;
    change.request_ms += now.ms - then.ms;
    if (kind != kDiscards) change.sectors_moved += now.sectors - then.sectors;
  }
  return change;
}

DiskFigures figures_of(const DiskChange& change, Duration elapsed) {
  const double elapsed_ms = 1000 * to_seconds(elapsed);
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  const std::uint64_t summed_ms = change.request_ms + change.flush_ms;
  DiskFigures figures{
      // Many kernels before 6.10 overcount io_ticks, and a disk cannot have been busy for longer than its
      // requests took together.
      .busy_percent = std::min(100.0, 100 * real(std::min(change.busy_ms, summed_ms)) / elapsed_ms),
      .queue_length = real(summed_ms) / elapsed_ms,
      .await_ms = change.completed > 0 ? real(change.request_ms) / real(change.completed) : 0,
      .mb_per_second = real(change.sectors_moved) * kSectorBytes / kBytesPerMb / to_seconds(elapsed),
      .requests_per_second = real(change.completed) / to_seconds(elapsed)};
  // Times are added when a request ends, so a hung disk's counters look idle.
  if (change.stuck()) {
    figures.busy_percent = 100;
    figures.queue_length = std::max(figures.queue_length, real(change.in_flight_throughout));
    figures.await_ms = elapsed_ms;
  }
  return figures;
}

}  // namespace nodeward::collectors
