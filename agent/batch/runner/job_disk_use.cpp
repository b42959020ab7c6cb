#include "agent/batch/runner/job_disk_use.hpp"

#include <algorithm>

#include "agent/base/files.hpp"
#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {
namespace {

using collectors::Device;
using CgroupsByRun = std::map<protocol::RunId, std::vector<std::string>>;
using CountsByCgroup = std::map<std::string, job_io::CountsByDevice>;

// An index is the busy % of one disk, so only a job's use of that disk is part of it.
bool is_busiest(const Device& disk, const collectors::Reading& index, bool is_in_its_pool) {
  return is_in_its_pool && disk.figures && index.value == disk.figures->busy_percent;
}

// What each run's cgroups have asked of one disk, in the order of the runs.
std::vector<job_io::Counts> counts_by_run(const CgroupsByRun& runs, const CountsByCgroup& before,
                                          const CountsByCgroup& after, const Device& disk) {
  std::vector<job_io::Counts> parts;
  for (const auto& [run, names] : runs) {
    job_io::Counts& sum = parts.emplace_back();
    for (const std::string& name : names) {
      const job_io::Counts added = job_io::counts_since(before.at(name), after.at(name), disk);
      sum = {sum.requests + added.requests, sum.bytes + added.bytes};
    }
  }
  return parts;
}

}  // namespace

void JobDiskUse::update(const std::string& cgroups, const collectors::DiskLoad& disks, TimePoint now) {
  if (now == last_update_) return;
  const Duration elapsed = now - std::exchange(last_update_, now);
  const auto before = std::exchange(counts_, {});
  uses_.clear();
  CgroupsByRun measured;
  for (const std::string& name : cgroups.empty() ? std::vector<std::string>{} : list_directory(cgroups)) {
    const auto key =
        name.starts_with("job.") ? RunKey::parse(std::string_view{name}.substr(4)) : std::nullopt;
    const auto text = key ? read_file(formatted("{}/{}/io.stat", cgroups, name)) : Error{};
    if (!text) continue;
    counts_[name] = job_io::parse_io_stat(*text);
    // A job that a restarted daemon has adopted has counts from long ago.
    if (before.contains(name)) measured[key->run].push_back(name);
  }
  const collectors::Reading diskut = disks.disks(&collectors::DiskFigures::busy_percent);
  const collectors::Reading ssdut = disks.ssds(&collectors::DiskFigures::busy_percent);
  const bool has_hard_disk = std::ranges::any_of(
      disks.devices(), [](const Device& each) { return each.counted && each.rotational == true; });
  for (const Device& disk : disks.devices()) {
    if (!disk.counted || !disk.figures || measured.empty()) continue;
    const std::vector<job_io::Counts> parts = counts_by_run(measured, before, counts_, disk);
    const std::vector<double> percents = job_io::estimate_busy_percents(disk, elapsed, parts);
    std::size_t at = 0;
    for (const auto& [run, names] : measured) {
      protocol::Usage part{.disk_mb_per_second =
                               disk.repeats_counted_disk
                                   ? 0
                                   : parts[at].bytes / collectors::kBytesPerMb / to_seconds(elapsed)};
      if (is_busiest(disk, diskut, !has_hard_disk || disk.rotational == true))
        part.disk_busy_percent = percents[at];
      if (is_busiest(disk, ssdut, disk.rotational == false)) part.ssd_busy_percent = percents[at];
      uses_[run].add(part);
      ++at;
    }
  }
}

void JobDiskUse::fill_in(protocol::RunReport& report) const {
  if (const auto found = uses_.find(report.run); found != uses_.end() && !report.end)
    report.usage.add(found->second);
}

}  // namespace nodeward::runner
