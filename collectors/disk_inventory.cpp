#include "collectors/disk_inventory.hpp"

#include <unordered_map>
#include <unordered_set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::collectors {
namespace {

using Indexes = std::vector<std::size_t>;

class Inventory {
 public:
  Inventory(std::vector<Device>& devices, const Sample& sample) : devices_(devices), sample_(sample) {
    for (std::size_t i = 0; i < devices.size(); ++i) by_name_.emplace(devices[i].name, i);
  }

  void classify() {
    std::optional<std::size_t> disk;  // the kernel lists partitions right after their disk
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      Device& device = devices_[i];
      const bool is_partition = disk && is_partition_of(device.name, devices_[*disk].name);
      const BlockDevice& facts =
          device.inspected ? *device.inspected
          : is_partition   ? device.inspected.emplace(BlockDevice{.kind = DeviceKind::partition})
                           : device.inspected.emplace(inspect_block_device(sample_.root, device.name));
      device.kind = facts.kind;
      device.rotational = facts.rotational;
      device.why = is_partition ? "part of " + devices_[*disk].name : std::string{facts.why};
      device.part_of = is_partition ? disk : std::nullopt;
      device.paths.clear();
      if (!is_partition) disk = i;
    }
    for (std::size_t i = 0; i < devices_.size(); ++i) fold_into_nvme_head(i);
    for (Device& device : devices_) device.counted = device.kind == DeviceKind::local;
  }

  // False if the rule matched nothing.
  bool apply(const settings::DiskRule& rule, MountWatch& mounts) {
    std::string source = rule.where;
    const Indexes matched = match(rule, mounts, source);
    const auto is_out_of_reach = [&](std::size_t index) {
      return devices_[index].kind == DeviceKind::stacked && !devices_[index].counted;
    };
    if (!matched.empty() && rule.counted != true && std::ranges::all_of(matched, is_out_of_reach)) {
      sample_.warn(
          formatted("{}: {} is stacked and does not count anyway; name its members or its mount point",
                    rule.where, quote(rule.devices)));
    }
    for (const std::size_t index : matched) {
      Device& device = devices_[index];
      if (rule.counted) {
        device.counted = *rule.counted;
        device.why += formatted("; {} by {}", device.counted ? "included" : "excluded", source);
      }
      if (rule.rotational) {
        device.rotational = rule.rotational;
        device.why += formatted("; {} by {}", *rule.rotational ? "hdd" : "ssd", source);
      }
    }
    return !matched.empty();
  }

  void mark_repeats() {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      const auto is_counted_member = [&](std::size_t below) { return below != i && devices_[below].counted; };
      devices_[i].repeats_counted_disk = devices_[i].counted && devices_[i].kind == DeviceKind::stacked &&
                                         std::ranges::any_of(disks_below({i}), is_counted_member);
    }
  }

  [[nodiscard]] Indexes disks_holding(const Mount& mount) const {
    const auto device = std::ranges::find(devices_, mount.number, &Device::number);
    const bool by_number = mount.number.major != 0 && device != devices_.end();
    return disks_below(named(by_number ? std::vector{device->name} : source_devices(sample_.root, mount)));
  }

 private:
  void fold_into_nvme_head(std::size_t index) {
    Device& path = devices_[index];
    const auto found = by_name_.find(nvme_head_of(path.name).value_or(""));
    if (found == by_name_.end()) return;
    Device& head = devices_[found->second];
    // The head sits on a virtual bus; only its paths know where the drive is.
    if (path.kind == DeviceKind::remote ||
        (head.kind == DeviceKind::not_a_disk && path.kind == DeviceKind::local)) {
      head.kind = path.kind;
      head.why = path.why;
    }
    if (!head.rotational) head.rotational = path.rotational;
    head.paths.push_back(index);
    path.kind = DeviceKind::nvme_path;
    path.part_of = found->second;
    path.why = "folded into " + head.name;
  }

  // Adds to `source` whatever a reader needs to see why the rule matched.
  [[nodiscard]] Indexes match(const settings::DiskRule& rule, MountWatch& mounts, std::string& source) const {
    const std::string& pattern = rule.devices;
    if (pattern.starts_with("/dev/")) return named_in_dev(pattern);
    if (pattern.starts_with('/')) return below_mount_point(rule, mounts, source);
    if (!pattern.starts_with("id:")) {
      return whole_devices([&](const Device& device) { return matches_glob(pattern, device.name); });
    }
    const std::string id_pattern = pattern.substr(3);
    Indexes linked = named_in_dev("/dev/disk/by-id/" + id_pattern);
    if (!linked.empty()) return linked;
    return whole_devices([&](const Device& device) {
      return std::ranges::any_of(hardware_ids(sample_.root, device.name),
                                 [&](const std::string& id) { return matches_glob(id_pattern, id); });
    });
  }

  [[nodiscard]] Indexes whole_devices(const auto& wanted) const {
    Indexes found;
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      if (!devices_[i].part_of && wanted(devices_[i])) found.push_back(i);
    }
    return found;
  }

  // Each once, and a partition standing for its disk.
  [[nodiscard]] Indexes named(const std::vector<std::string>& names) const {
    Indexes found;
    for (const std::string& name : names) {
      if (const auto entry = by_name_.find(name); entry != by_name_.end()) {
        found.push_back(devices_[entry->second].part_of.value_or(entry->second));
      }
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  [[nodiscard]] Indexes named_in_dev(const std::string& pattern) const {
    const std::string directory = directory_name(pattern);
    std::vector<std::string> names{device_name_of(sample_.root, pattern)};
    for (const std::string& entry : list_directory(sample_.root + directory)) {
      const std::string path = formatted("{}/{}", directory, entry);
      if (matches_glob(pattern, path)) names.push_back(device_name_of(sample_.root, path));
    }
    return named(names);
  }

  [[nodiscard]] Indexes below_mount_point(const settings::DiskRule& rule, MountWatch& mounts,
                                          std::string& source) const {
    mounts.refresh(sample_.root);
    const Mount* const mount = mount_holding(sample_.root, mounts.table(), rule.devices);
    if (mount == nullptr) return {};
    if (mount->point != resolve_path("/", rule.devices))
      source += formatted(" ({} is on {})", rule.devices, mount->point);
    Indexes disks = disks_holding(*mount);
    if (disks.empty()) {
      sample_.warn(formatted("{}: {} is on {}, which shows no disks below it; name them instead", rule.where,
                             quote(rule.devices), printable(mount->type)));
    }
    return disks;
  }

  [[nodiscard]] Indexes disks_below(Indexes open) const {
    Indexes disks;
    std::unordered_set<std::size_t> visited;
    while (!open.empty()) {
      const std::size_t index = open.back();
      open.pop_back();
      if (!visited.insert(index).second) continue;
      const Indexes members = named(members_of(sample_.root, devices_[index].name));
      // Each path of a multipath volume carries only a share of its load.
      if (members.empty() || is_multipath_volume(sample_.root, devices_[index].name)) disks.push_back(index);
      open.insert(open.end(), members.begin(), members.end());
    }
    return disks;
  }

  std::vector<Device>& devices_;
  const Sample& sample_;
  std::unordered_map<std::string_view, std::size_t> by_name_;
};

}  // namespace

std::vector<std::string> take_inventory(std::vector<Device>& devices, const Sample& sample,
                                        MountWatch& mounts) {
  Inventory inventory{devices, sample};
  inventory.classify();
  std::vector<std::string> unmatched;
  for (const settings::DiskRule& rule : sample.settings.disk_rules) {
    if (!inventory.apply(rule, mounts))
      unmatched.push_back(formatted("{} ({})", rule.where, quote(rule.devices)));
  }
  inventory.mark_repeats();
  return unmatched;
}

std::vector<std::size_t> disks_holding(std::vector<Device> devices, const Mount& mount,
                                       const Sample& sample) {
  return Inventory{devices, sample}.disks_holding(mount);
}

bool can_change_unnoticed(const settings::DiskRule& rule) {
  return rule.devices.starts_with('/') || rule.devices.starts_with("id:");
}

}  // namespace nodeward::collectors
