// /proc/diskstats: its lines, and the arithmetic from two samples to a disk's load. Pure.
// Column numbers are those of the kernel's Documentation/admin-guide/iostats.rst, plus three.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "agent/base/clock.hpp"

namespace nodeward::collectors {

struct DeviceNumber {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  auto operator<=>(const DeviceNumber&) const = default;
};

struct DiskCounters {
  struct Requests {
    std::uint64_t completed = 0;
    std::uint64_t sectors = 0;
    std::uint32_t ms = 0;
    bool operator==(const Requests&) const = default;
  };
  // The kernel keeps every time in 32 bits, on 64-bit machines too, and each wraps on its own.
  std::array<Requests, 3> requests;  // reads, writes, discards
  std::uint64_t flushes = 0;
  std::uint32_t flush_ms = 0;
  std::uint32_t in_flight = 0;
  std::uint32_t busy_ms = 0;  // column 13, io_ticks
  // Column 14 claims to be the sum of the requests' times, and is not read. Linux 5.0 to 5.6 leave short
  // requests out of it, and on some older kernels it follows the clock while an NVMe drive is idle.
  bool operator==(const DiskCounters&) const = default;
};

struct DiskLine {
  DeviceNumber number;
  std::string_view name;
  DiskCounters counters;
};

// Empty for a line of fewer than 14 columns (an old kernel's partition) or with a malformed number.
std::optional<DiskLine> parse_disk_line(std::string_view line);

// What a device did between two samples.
struct DiskChange {
  std::uint64_t completed = 0;  // reads, writes and discards
  std::uint64_t flushes = 0;
  std::uint64_t sectors_moved = 0;  // read and written: a discard moves no data
  std::uint64_t request_ms = 0;     // of the reads, writes and discards
  std::uint64_t flush_ms = 0;
  std::uint64_t busy_ms = 0;
  std::uint64_t in_flight_throughout = 0;

  [[nodiscard]] bool moved() const { return completed + flushes + sectors_moved + busy_ms > 0; }
  [[nodiscard]] bool stuck() const { return in_flight_throughout > 0 && completed + flushes == 0; }
  DiskChange& operator+=(const DiskChange& other);
  bool operator==(const DiskChange&) const = default;
};

// Empty where the counters were reset in between, as when a device is removed and added again.
std::optional<DiskChange> change_between(const DiskCounters& before, const DiskCounters& after);

struct DiskFigures {
  double busy_percent = 0;
  double queue_length = 0;
  double await_ms = 0;
  double mb_per_second = 0;
  double requests_per_second = 0;
};

DiskFigures figures_of(const DiskChange& change, Duration elapsed);

}  // namespace nodeward::collectors
