// Disks that are offline, stuck or missing.
#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/disk_inventory.hpp"
#include "collectors/health/expectations.hpp"

namespace nodeward::health {
namespace {

using collectors::Device;

// The local disks count, and those that the site includes. One that it leaves out of the load, such as the
// system disk, can still make the node sick.
std::vector<Device> find_disks(Inspection& node, std::string_view diskstats) {
  std::vector<Device> devices;
  std::set<std::string> listed;
  for (const std::string_view text : split(diskstats, '\n')) {
    if (const auto line = collectors::parse_disk_line(text))
      devices.push_back({.name = *listed.emplace(line->name).first, .number = line->number});
  }
  for (const std::string& entry : node.list("/sys/block")) {
    if (std::string name = replace_all(entry, "!", "/"); !listed.contains(name))
      devices.push_back({.name = std::move(name)});
  }
  settings::CollectorSettings inclusions{.disk_rules = node.settings().disk_rules};
  std::erase_if(inclusions.disk_rules, [](const settings::DiskRule& rule) { return rule.counted != true; });
  take_inventory(devices,
                 {node.root(), std::nullopt, inclusions, [](std::string_view /*said by the ELIM*/) {}},
                 node.mount_watch());
  return devices;
}

const std::vector<Device>& take_disks(Inspection& node) {
  const std::string diskstats = node.read("/proc/diskstats");
  std::vector<Device>& devices =
      node.until_devices_change("disks", [&] { return find_disks(node, diskstats); });
  // A device whose line has moved keeps no counters, until the event that announces the change.
  std::string_view lines = diskstats;
  for (Device& device : devices) {
    std::optional<collectors::DiskLine> line;
    while (!line && !lines.empty()) line = collectors::parse_disk_line(take_until(lines, '\n'));
    device.counters = line && line->name == device.name ? line->counters : collectors::DiskCounters{};
  }
  return devices;
}

void check_disk(Inspection& node, const Device& disk, const std::vector<Device>& devices) {
  const std::string state =
      collectors::bad_state_of(disk, devices, [&](const std::string& path) { return node.read(path); });
  if (contains(words("offline transport-offline dead"), state))
    return node.fault(disk.name, "a working disk", "it " + state);
  if (!state.empty()) return node.suspect(disk.name, "a working disk", "it " + state);

  std::vector<const Device*> parts{&disk};
  for (const std::size_t path : disk.paths) parts.push_back(&devices[path]);
  std::uint64_t in_flight = 0;
  std::uint64_t completed = 0;
  for (const Device* part : parts) {
    if (part->inspected && part->inspected->accounted)
      in_flight = std::max<std::uint64_t>(in_flight, part->counters.in_flight);
    completed += part->counters.flushes;
    for (const auto& requests : part->counters.requests) completed += requests.completed;
  }
  if (in_flight > 0)
    node.suspect(disk.name, "its requests to end", formatted("it stuck, with {} in flight", in_flight),
                 std::to_string(completed));
}

// A row that names one device means that device, even if it is a partition or an array.
std::size_t count_disks(const std::vector<Device>& devices, const Rule& rule) {
  return static_cast<std::size_t>(std::ranges::count_if(devices, [&](const Device& device) {
    const bool is_meant =
        device.counted || (rule.names_one() && !(device.inspected && device.inspected->provisional));
    return is_meant && (rule.item.empty() || matches_glob(rule.item, device.name));
  }));
}

void check_disks(Inspection& node, const Rules& rules) {
  if (node.root().empty() && !node.until_devices_change("has sysfs", [] {
        return exists("/sys/block") && exists("/proc/diskstats");
      }))
    return node.unknown("", "/proc or /sys is not mounted");
  const std::vector<Device>& devices = take_disks(node);
  for (const Device& device : devices) {
    if (device.counted) check_disk(node, device, devices);
  }
  for (const Rule& rule : rules) node.expect_count(rule.item, rule.count, count_disks(devices, rule));
}

Result<> understand_disk(Rule& rule) {
  if (rule.item.starts_with("/dev/")) rule.item.erase(0, std::string_view{"/dev/"}.size());
  if (rule.ignores) return Ok{};
  const bool is_no_name = rule.item.starts_with("disk/") || rule.item.starts_with("mapper/") ||
                          rule.item.starts_with('/') || is_numbered(rule.item, "nvme") ||
                          contains(words("sd nvme hdd ssd"), lower(rule.item));
  if (is_no_name)
    return fail("{} is not the kernel's name for a disk; write one such as sda, sd* or nvme*",
                quote(rule.item));
  if (rule.item.starts_with("md") || rule.item.starts_with("dm-")) {
    if (!rule.names_one())
      return fail("{} matches stacked devices, but a pattern counts only disks", quote(rule.item));
  }
  return check_device_pattern(rule, "disk");
}

Suggestions suggest_disks(Inspection& node) {
  const std::size_t count = count_disks(take_disks(node), {});
  return count == 0 ? Suggestions{} : Suggestions{{"", std::to_string(count)}};
}

}  // namespace

constexpr Check kDiskCheck{.name = "disk",
                           .item = Check::Item::pattern,
                           .expectations = "count",
                           .run = check_disks,
                           .understand = understand_disk,
                           .suggest = suggest_disks};

}  // namespace nodeward::health
