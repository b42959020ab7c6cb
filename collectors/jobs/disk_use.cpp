#include "collectors/jobs/disk_use.hpp"

#include <algorithm>

namespace nodeward::jobs {

DiskUses sum_up(const std::vector<DiskShares>& all_shares, const collectors::DiskLoad& disks,
                const JobTable& table) {
  using collectors::Device;
  const auto diskut = disks.disks(&collectors::DiskFigures::busy_percent).value;
  const auto ssdut = disks.ssds(&collectors::DiskFigures::busy_percent).value;
  const bool has_hard_disk = std::ranges::any_of(
      disks.devices(), [](const Device& each) { return each.counted && each.rotational == true; });
  DiskUses uses;
  for (const DiskShares& shares : all_shares) {
    const Device& disk = *std::ranges::find(disks.devices(), shares.name, &Device::name);
    if (!disk.figures) continue;
    // An index is the busy % of one disk, so only a job's use of that disk is part of it.
    const bool gives_diskut =
        diskut == disk.figures->busy_percent && (!has_hard_disk || disk.rotational == true);
    const bool gives_ssdut = ssdut == disk.figures->busy_percent && disk.rotational == false;
    std::map<std::string_view, JobShare> listed;
    for (const JobShare& share : shares.jobs) listed[share.job] = share;
    for (const auto& [id, job] : table.jobs()) {
      const JobShare share =
          listed.contains(id) ? listed[id] : JobShare{.busy_percent = 0, .mb_per_second = 0};
      DiskUse& use = uses[id];
      if (gives_diskut) use.disk_busy_percent = std::max(use.disk_busy_percent, share.busy_percent);
      if (gives_ssdut) use.ssd_busy_percent = std::max(use.ssd_busy_percent, share.busy_percent);
      if (share.mb_per_second)
        use.mb_per_second =
            use.mb_per_second.value_or(0) + (disk.repeats_counted_disk ? 0 : *share.mb_per_second);
    }
  }
  return uses;
}

}  // namespace nodeward::jobs
