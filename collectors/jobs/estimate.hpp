// A job's share of a disk from counts alone, where no device time can be measured.
#pragma once

#include <map>
#include <span>

#include "collectors/disk_inventory.hpp"

namespace nodeward::jobs {

struct Counts {
  double requests = 0;
  double bytes = 0;
  double loose_bytes = 0;  // those of them whose requests were not counted
};

using CountsByDevice = std::map<collectors::DeviceNumber, Counts>;

// The text of a cgroup's io.stat. Pure.
CountsByDevice parse_io_stat(std::string_view text);
// What has been added on one disk. Pure.
Counts counts_since(const CountsByDevice& before, const CountsByDevice& now, const collectors::Device& disk);

// Divides a disk's busy % by a model of what each request and byte costs. What the disk has done beyond
// `parts` keeps its share, so the results add up to at most the busy %. It completes the parts' counts of
// requests. Pure.
std::vector<double> estimate_busy_percents(const collectors::Device& disk, Duration elapsed,
                                           std::span<Counts> parts);

}  // namespace nodeward::jobs
