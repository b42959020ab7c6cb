// Disks that are offline, stuck or missing.
#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/disk_inventory.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {
namespace {

using collectors::Device;

// The local disks count, and those that the site includes. One that it leaves out of the load, such as the
// system disk, can still make the node sick.
std::vector<Device> take_disks(const Inspection& node) {
  std::vector<Device> devices;
  std::set<std::string> listed;
  const std::string diskstats = read_file(node.root + "/proc/diskstats").value_or("");
  for (const std::string_view text : split(diskstats, '\n')) {
    if (const auto line = collectors::parse_disk_line(text))
      devices.push_back(
          {.name = *listed.emplace(line->name).first, .number = line->number, .counters = line->counters});
  }
  for (const std::string& entry : list_directory(node.root + "/sys/block")) {
    if (std::string name = replace_all(entry, "!", "/"); !listed.contains(name))
      devices.push_back({.name = std::move(name)});
  }
  settings::CollectorSettings inclusions{.disk_rules = node.settings.disk_rules};
  std::erase_if(inclusions.disk_rules, [](const settings::DiskRule& rule) { return rule.counted != true; });
  take_inventory(devices,
                 {node.root, std::nullopt, inclusions, [](std::string_view /*said by the ELIM*/) {}});
  return devices;
}

void check_disk(const Inspection& node, const Device& disk, const std::vector<Device>& devices) {
  const std::string state = collectors::bad_state_of(
      disk, devices, [&](const std::string& path) { return read_attribute(node.root + path); });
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

std::size_t count_disks(const std::vector<Device>& devices, const std::string& pattern) {
  return static_cast<std::size_t>(std::ranges::count_if(devices, [&](const Device& device) {
    return device.counted && (pattern.empty() || matches_glob(pattern, device.name));
  }));
}

void check_disks(const Inspection& node) {
  const std::vector<Device> devices = take_disks(node);
  for (const Device& device : devices) {
    if (device.counted) check_disk(node, device, devices);
  }
  for (const Rule& rule : node.rules) node.expect_count(rule, count_disks(devices, rule.item));
}

Suggestions suggest_disks(const Inspection& node) { return suggest_count(count_disks(take_disks(node), "")); }

}  // namespace

constexpr Check kDiskCheck{"disk", Check::Item::pattern, "count", check_disks, suggest_disks};

}  // namespace nodeward::health
