#include "collectors/health/file_system.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include "agent/base/text.hpp"
#include "collectors/ext4_state.hpp"
#include "collectors/health/backing.hpp"

namespace nodeward::health {
namespace {

using collectors::Mount;

constexpr const char* kWorking = "it to work";

std::string device_of(Inspection& node, const Mount& mount) {
  return node.until_devices_change(
      formatted("device of {}:{} {}", mount.number.major, mount.number.minor, mount.source),
      [&] { return device_below(node.root(), mount); });
}

// No file can have so long a name, so nothing is opened and no disk is used. But the call first asks for
// write access, and so waits while the file system is frozen.
void wait_while_frozen(const std::string& directory) {
  const Fd nothing{
      ::open(formatted("{}/{}", directory, std::string(NAME_MAX + 1, 'x')).c_str(), O_WRONLY | O_CLOEXEC)};
}

// XFS does not shut down for reads that fail, and ext4 can be set to go on after errors. So the device itself
// is asked, which only root may do. That is done only if it has been in use, so a disk that sleeps is not
// woken.
bool fails_reads(Inspection& node, const std::string& device) {
  constexpr Duration kTimeBetweenReads = std::chrono::seconds{10};
  struct LastRead {
    std::optional<TimePoint> time;
    std::uint64_t requests = 0;
    bool has_failed = false;
  };
  auto& last = node.memory<LastRead>("read of " + device);
  const auto requests = [&] { return completed_requests(node.read(counters_path(device))); };
  if (last.time && !last.has_failed &&
      (Clock::now() - *last.time < kTimeBetweenReads || requests() == last.requests))
    return false;
  alignas(4096) std::array<char, 4096> block;
  const Fd disk{::open(("/dev/" + device).c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC)};
  const auto fails = [&] {
    return ::pread(disk.get(), block.data(), block.size(), 0) < 0 &&
           contains(std::array{EIO, ENODATA, EREMOTEIO, ENOLINK, ETIMEDOUT}, errno);
  };
  const bool has_failed = disk && fails() && fails();
  last = {Clock::now(), requests(), has_failed};
  return has_failed;
}

}  // namespace

std::string counters_path(const std::string& device) {
  return formatted("/sys/class/block/{}/stat", replace_all(device, "/", "!"));
}

std::uint64_t completed_requests(const std::string& counters) {
  // The file is a line of /proc/diskstats without its first three columns.
  const std::string text = "0 0 - " + counters;
  const collectors::DiskCounters parsed =
      collectors::parse_disk_line(text).value_or(collectors::DiskLine{}).counters;
  std::uint64_t completed = 0;
  for (const auto& requests : parsed.requests) completed += requests.completed;
  return completed;
}

Step step_on_path(Inspection& node, const std::string& path, std::function<void(Inspection&)> run) {
  const Mount* const mount = node.mount_table().holding(path);
  const bool is_local = mount != nullptr && mount->is_on_disks();
  return {.item = path,
          .run = std::move(run),
          .mount_id = mount != nullptr ? mount->id : "",
          .device = is_local ? device_of(node, *mount) : ""};
}

void report_failed_call(Inspection& node, const std::string& item, int code) {
  if (contains(std::array{EACCES, EPERM, ENOMEM, EMFILE, ENFILE, EINTR, EOVERFLOW, ENOSYS}, code))
    return node.unknown(item, std::strerror(code));
  node.fault(item, kWorking, std::strerror(code));
}

bool is_read_only_for_jobs(Inspection& node, const Mount& mount) {
  return node.mount_table().is_read_only_view() ? mount.is_file_system_read_only : mount.is_read_only();
}

bool report_lost_device(Inspection& node, const std::string& item, const Mount& mount) {
  if (!mount.is_on_disks() || mount.number.major == 0) return false;
  const Backing backing =
      node.until_devices_change(formatted("backing of {}:{}", mount.number.major, mount.number.minor),
                                [&] { return backing_of(node.root(), mount); });
  if (backing != Backing::gone) return false;
  // It may have been unmounted, and its device removed, since the pass began.
  const std::vector<Mount>& now = node.mounts().all();
  if (std::ranges::count(now, mount.number, &Mount::number) > 0)
    node.fault(item, kWorking, formatted("its device {} gone", mount.source));
  return true;
}

std::optional<collectors::FreeSpace> examine_file_system(Inspection& node, const std::string& item,
                                                         const Mount& mount) {
  if (report_lost_device(node, item, mount)) return std::nullopt;
  Result<collectors::FreeSpace> space = collectors::measure_free_space(node.root() + item);
  // A captured root lacks the directory, and a mount may have gone since the pass began.
  if (!space && space.error().code != ENOENT) report_failed_call(node, item, space.error().code);
  if (!space) return std::nullopt;
  const bool is_the_mount =
      mount.number.major == 0 || space->device == makedev(mount.number.major, mount.number.minor);
  space->is_read_only &= node.root().empty() && is_the_mount && !mount.is_read_only();
  if (!node.root().empty() || !is_the_mount || !mount.is_on_disks() || mount.is_file_system_read_only)
    return *space;
  const std::string device = device_of(node, mount);
  if (mount.is_ext4()) {
    const Result<bool> has_stopped = collectors::has_ext4_stopped(
        mount, item, device, [&](const std::string& path) { return node.read(path); });
    if (!has_stopped) node.unknown(item, has_stopped.error().message);
    space->is_read_only |= has_stopped && *has_stopped;
  }
  if (!space->is_read_only && mount.number.major != 0 && !device.empty() && fails_reads(node, device)) {
    node.fault(item, kWorking, formatted("its device {} failing", mount.source));
    return std::nullopt;
  }
  wait_while_frozen(item);
  return *space;
}

}  // namespace nodeward::health
