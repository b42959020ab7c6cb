#include "collectors/disk_load.hpp"

#include <unordered_map>

#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

void merge(std::optional<DiskFigures>& pool, const std::optional<DiskFigures>& more) {
  if (!more) return;
  const DiskFigures so_far = pool.value_or(DiskFigures{});
  pool = {.busy_percent = std::max(so_far.busy_percent, more->busy_percent),
          .queue_length = std::max(so_far.queue_length, more->queue_length),
          .await_ms = std::max(so_far.await_ms, more->await_ms),
          .mb_per_second = so_far.mb_per_second + more->mb_per_second};
}

Reading reading_of(bool present, const std::optional<DiskFigures>& figures, DiskLoad::Figure figure) {
  return {present, figures ? std::optional{*figures.*figure} : std::nullopt};
}

bool has_moved(const Device& device) { return device.change && device.change->moved(); }

bool is_counted_hard_disk(const Device& device) { return device.counted && device.rotational == true; }

// False where the device is not what it was at the last sample.
bool advance(Device& device, const DiskLine& line) {
  device.change =
      device.number == line.number ? change_between(device.counters, line.counters) : std::nullopt;
  device.number = line.number;
  device.counters = line.counters;
  device.figures.reset();
  device.was_accounted = !device.inspected || device.inspected->accounted;
  // A disk that /sys did not show yet, or showed empty, is worth another look once it works.
  const bool came_alive = has_moved(device) && device.inspected && device.inspected->provisional;
  if (!device.change || came_alive) device.inspected.reset();
  return device.inspected.has_value();
}

}  // namespace

void DiskLoad::collect(const Sample& sample) {
  const auto text = diskstats_.read(sample.root, "/proc/diskstats");
  readable_ = text.has_value();
  if (!text) sample.warn(fail_errno("{}/proc/diskstats", printable(sample.root)).message);

  const bool devices_changed = follow_devices(text.value_or(""));
  // While no counted disk works, nothing that /sys could say would change a figure.
  const bool is_quiet =
      !devices_changed && root_ == sample.root &&
      std::ranges::none_of(counted_, [&](std::size_t index) { return has_worked(devices_[index]); });
  if (!is_quiet && notice_device_events(sample)) {
    reinspect(sample);
  } else if (devices_changed || std::ranges::any_of(sample.settings.disk_rules, can_change_unnoticed)) {
    update_inventory(sample);
  }
  for (Pool& pool : pools_) pool.figures.reset();
  if (!sample.elapsed) return;
  check_states(sample);
  measure(sample, *sample.elapsed);
}

Reading DiskLoad::disks(Figure figure) const {
  if (pools_[kRotational].has_disks || lost_rotational_)
    return reading_of(true, pools_[kRotational].figures, figure);
  if (pools_[kSolidState].has_failed_disk || pools_[kUndeclared].has_failed_disk)
    return Reading::of(std::nullopt);
  std::optional<DiskFigures> figures = pools_[kSolidState].figures;
  merge(figures, pools_[kUndeclared].figures);
  return reading_of(!counted_.empty() || !readable_, figures, figure);
}

Reading DiskLoad::ssds(Figure figure) const {
  return reading_of(pools_[kSolidState].has_disks, pools_[kSolidState].figures, figure);
}

// Brings each device's counters up to date. True if any came, went or was reset.
bool DiskLoad::follow_devices(std::string_view diskstats) {
  bool changed = false;
  std::size_t next = 0;
  // While the lines come in last time's order, which is nearly always, no name is looked up.
  std::optional<std::unordered_map<std::string, Device>> displaced;
  const auto displace_the_rest = [&] {
    if (displaced) return;
    displaced.emplace();
    for (Device& device : std::span{devices_}.subspan(next))
      displaced->emplace(std::string{device.name}, std::move(device));
    devices_.resize(next);
  };
  while (!diskstats.empty()) {
    const auto line = parse_disk_line(take_until(diskstats, '\n'));
    if (!line) continue;
    if (!displaced && next < devices_.size() && devices_[next].name == line->name) {
      changed |= !advance(devices_[next++], *line);
      continue;
    }
    displace_the_rest();
    if (auto known = displaced->extract(std::string{line->name})) {
      advance(devices_.emplace_back(std::move(known.mapped())), *line);
    } else {
      devices_.push_back(
          {.name = std::string{line->name}, .number = line->number, .counters = line->counters});
    }
  }
  if (next < devices_.size()) displace_the_rest();
  if (!displaced) return changed;
  for (const auto& [name, gone] : *displaced) lost_rotational_ |= is_counted_hard_disk(gone);
  return true;
}

// True if /sys may say something new: the kernel has announced a device event, or the root is another.
bool DiskLoad::notice_device_events(const Sample& sample) {
  const bool new_root = root_ != sample.root;
  if (!new_root && !events_seen_) return false;
  const auto events = event_count_.read(sample.root, "/sys/kernel/uevent_seqnum");
  if (!new_root && events == events_seen_) return false;
  root_ = sample.root;
  events_seen_ = events;
  return true;
}

void DiskLoad::reinspect(const Sample& sample) {
  std::vector<std::string> sequences;
  sequences.reserve(devices_.size());
  for (Device& device : devices_) {
    sequences.push_back(device.inspected.value_or(BlockDevice{}).sequence);
    device.inspected.reset();
  }
  update_inventory(sample);
  // A new disk under an old name need not have lower counters.
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    const std::string sequence = devices_[i].inspected.value_or(BlockDevice{}).sequence;
    if (!sequences[i].empty() && !sequence.empty() && sequence != sequences[i]) devices_[i].change.reset();
  }
}

void DiskLoad::update_inventory(const Sample& sample) {
  std::vector<std::pair<const Device*, DeviceKind>> hard_disks;
  for (const Device& device : devices_) {
    if (is_counted_hard_disk(device)) hard_disks.emplace_back(&device, device.kind);
  }
  unmatched_rules_ = take_inventory(devices_, sample, mounts_);
  // A disk that fails may keep its line and only shrink to size 0.
  for (const auto& [device, kind] : hard_disks) lost_rotational_ |= device->kind != kind && !device->counted;
  counted_.clear();
  for (Pool& pool : pools_) pool.has_disks = false;
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    if (!devices_[i].counted) continue;
    counted_.push_back(i);
    pool_of(devices_[i]).has_disks = true;
  }
}

// The kernel announces no change of state, and a dead disk fails its requests so quickly that its counters
// look idle. So each disk is asked at each sample.
void DiskLoad::check_states(const Sample& sample) {
  std::size_t files_used = 0;
  const auto read_state = [&](const std::string& path) {
    KernelFile& file = state_files_.at(std::min(files_used++, state_files_.size() - 1));
    return trim(file.read(sample.root, path).value_or(""));
  };
  for (Pool& pool : pools_) pool.has_failed_disk = false;
  for (const std::size_t index : counted_) {
    Device& disk = devices_[index];
    disk.bad_state = bad_state_of(disk, devices_, read_state);
    if (disk.bad_state.empty()) continue;
    pool_of(disk).has_failed_disk = true;
    sample.warn(formatted("{}: its state is {}, so it takes no requests and its indices are withdrawn",
                          printable(disk.name), quote(disk.bad_state)));
  }
}

void DiskLoad::measure(const Sample& sample, Duration elapsed) {
  // Working disks are read first. Once a pool has a figure, its idle disks cannot change it and need no
  // check.
  for (const bool working : {true, false}) {
    for (const std::size_t index : counted_) {
      Device& disk = devices_[index];
      if (working != has_worked(disk) || !disk.bad_state.empty()) continue;
      const auto change = disk_change(disk, sample);
      if (!change) continue;
      disk.figures = figures_of(*change, elapsed);
      DiskFigures share = *disk.figures;
      if (disk.repeats_counted_disk) share.mb_per_second = 0;
      merge(pool_of(disk).figures, share);
    }
  }
  for (Pool& pool : pools_) {
    if (pool.has_failed_disk) pool.figures.reset();
  }
}

// Before Linux 6.2 or so an NVMe head counts nothing and its hidden paths count all; later both do.
std::optional<DiskChange> DiskLoad::disk_change(Device& disk, const Sample& sample) {
  Pool& pool = pool_of(disk);
  const bool matters = !pool.figures;
  std::optional<DiskChange> total;
  if (disk.paths.empty() || has_moved(disk)) total = trusted_change(disk, matters, pool, sample);
  if (total) return total;
  for (const std::size_t path : disk.paths) {
    if (auto change = trusted_change(devices_[path], matters && !total, pool, sample)) {
      total = *change += total.value_or(DiskChange{});
    }
  }
  return total;
}

// Counters that stand still mean an idle disk, or a hung one, only while the kernel is counting.
std::optional<DiskChange> DiskLoad::trusted_change(Device& device, bool matters, Pool& pool,
                                                   const Sample& sample) {
  if (!device.change || !device.inspected) return std::nullopt;
  bool& accounted = device.inspected->accounted;
  if (device.change->moved() ? !accounted : matters || device.change->stuck()) {
    accounted = trim(pool.iostats.read(sample.root, device.inspected->iostats_path).value_or("")) != "0";
  }
  if (!accounted) {
    sample.warn(formatted("{}: queue/iostats is 0, so its load is unknown; write 1 there, or exclude it",
                          printable(device.name)));
  }
  // On older kernels md counts requests but never times them.
  const bool untimed =
      device.kind == DeviceKind::stacked && device.change->completed > 0 && device.counters.busy_ms == 0;
  return accounted && device.was_accounted && !untimed ? device.change : std::nullopt;
}

bool DiskLoad::has_worked(const Device& disk) const {
  return has_moved(disk) ||
         std::ranges::any_of(disk.paths, [&](std::size_t path) { return has_moved(devices_[path]); });
}

DiskLoad::Pool& DiskLoad::pool_of(const Device& device) {
  if (!device.rotational) return pools_[kUndeclared];
  return pools_[*device.rotational ? kRotational : kSolidState];
}

}  // namespace nodeward::collectors
