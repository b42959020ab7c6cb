#include "collectors/jobs/estimate.hpp"

#include <numeric>

#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

// For random requests, as the kernel's iocost controller models a hard disk and an SSD.
double cost_seconds(const Counts& counts, bool rotates) {
  return rotates ? counts.requests / 370 + counts.bytes / 174e6
                 : counts.requests / 8500 + counts.bytes / 489e6;
}

}  // namespace

CountsByDevice parse_io_stat(std::string_view text) {
  CountsByDevice all;
  for (std::string_view line : split(text, '\n')) {
    std::string_view minor = take_word(line);
    const auto major = parse_integer<std::uint32_t>(take_until(minor, ':'));
    Counts& counts = all[{major.value_or(0), parse_integer<std::uint32_t>(minor).value_or(0)}];
    for (std::string_view value : words(line)) {
      const std::string_view key = take_until(value, '=');
      if (key == "rios" || key == "wios" || key == "dios") counts.requests += parse_number(value).value_or(0);
      if (key == "rbytes" || key == "wbytes") counts.bytes += parse_number(value).value_or(0);
    }
  }
  return all;
}

Counts counts_since(const CountsByDevice& before, const CountsByDevice& now, const collectors::Device& disk) {
  const auto of = [&](const CountsByDevice& all) {
    return all.contains(disk.number) ? all.at(disk.number) : Counts{};
  };
  return {std::max(0.0, of(now).requests - of(before).requests),
          std::max(0.0, of(now).bytes - of(before).bytes)};
}

std::vector<double> estimate_busy_percents(const collectors::Device& disk, Duration elapsed,
                                           std::span<Counts> parts) {
  const collectors::DiskFigures figures = disk.figures.value_or(collectors::DiskFigures{});
  const bool rotates = disk.rotational != false;
  const Counts whole{figures.requests_per_second * to_seconds(elapsed),
                     figures.mb_per_second * collectors::kBytesPerMb * to_seconds(elapsed)};
  std::vector<double> shares;
  // Asynchronous I/O and mapped files make no calls. They share the requests that nothing else explains.
  Counts spare = whole;
  double loose_bytes = 0;
  for (const Counts& part : parts) {
    spare = {spare.requests - part.requests, spare.bytes - (part.bytes - part.loose_bytes)};
    loose_bytes += part.loose_bytes;
  }
  const double requests_per_loose_byte =
      std::max(0.0, spare.requests) / std::max({spare.bytes, loose_bytes, 1.0});
  for (Counts& part : parts) {
    part.requests += part.loose_bytes * requests_per_loose_byte;
    // A job's requests are counted before the kernel merges them, and the disk's afterwards.
    part.requests = std::min(part.requests, whole.requests);
    shares.push_back(cost_seconds(part, rotates));
  }
  const double total =
      std::max(cost_seconds(whole, rotates), std::accumulate(shares.begin(), shares.end(), 0.0));
  for (double& share : shares) share = total > 0 ? figures.busy_percent * share / total : 0;
  return shares;
}

}  // namespace nodeward::jobs
