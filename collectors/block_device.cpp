#include "collectors/block_device.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

struct Classification {
  DeviceKind kind;
  std::string_view why;
  bool provisional = false;
};

std::string sysfs_directory(std::string_view name) {
  std::string entry{name};
  std::ranges::replace(entry, '/', '!');
  return "/sys/block/" + entry;
}

std::optional<Classification> recognise_by_name(std::string_view name) {
  using enum DeviceKind;
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, Classification>>({
      {"loop", {not_a_disk, "loop device"}},
      {"ram", {not_a_disk, "RAM disk"}},
      {"zram", {not_a_disk, "RAM disk"}},
      {"fd", {removable, "floppy drive"}},
      {"sr", {removable, "optical drive"}},
      {"nbd", {remote, "network block device"}},
      {"rbd", {remote, "Ceph block device"}},
      {"dm-", {stacked, "device mapper: repeats its members' I/O"}},
      {"md", {stacked, "software RAID: repeats its members' I/O"}},
      {"bcache", {stacked, "bcache: repeats its members' I/O"}},
      {"drbd", {stacked, "DRBD: repeats its members' I/O"}},
      {"zd", {stacked, "ZFS volume: repeats its pool's I/O"}},
  });
  for (const auto& [prefix, finding] : kNames) {
    if (is_numbered(name, prefix)) return finding;
  }
  return std::nullopt;
}

// Looks at the chain of buses that leads to the device.
std::optional<Classification> recognise_by_bus(const std::string& root, const std::string& directory) {
  using enum DeviceKind;
  for (const std::string& link : {directory, directory + "/device"}) {
    std::string target = read_link(link).value_or("");
    if (target.starts_with(root)) target.erase(0, root.size());
    for (const std::string_view step : split(target, '/')) {
      if (is_numbered(step, "session")) return Classification{remote, "iSCSI"};
      if (step.starts_with("rport-")) return Classification{remote, "Fibre Channel"};
      if (step == "nvme-fabrics") return Classification{remote, "NVMe over fabrics"};
      if (step == "usb" || is_numbered(step, "usb")) return Classification{removable, "USB"};
      if (is_numbered(step, "host") && exists(formatted("{}/sys/class/srp_host/{}", root, step))) {
        return Classification{remote, "SRP"};
      }
    }
  }
  return std::nullopt;
}

bool has_fabric_controller(const std::string& directory) {
  // `device` is the controller or, for a multipath head, the subsystem that lists the controllers.
  std::vector<std::string> controllers{"."};
  for (std::string& entry : list_directory(directory + "/device")) {
    if (is_numbered(entry, "nvme")) controllers.push_back(std::move(entry));
  }
  return std::ranges::any_of(controllers, [&](const std::string& controller) {
    const std::string transport = read_attribute(formatted("{}/device/{}/transport", directory, controller));
    return !transport.empty() && transport != "pcie";
  });
}

Classification recognise(const std::string& root, const std::string& directory, std::string_view name) {
  using enum DeviceKind;
  if (const auto finding = recognise_by_name(name)) return *finding;
  if (!exists(directory)) return {not_a_disk, "not in /sys/block", true};
  if (const auto finding = recognise_by_bus(root, directory)) return *finding;
  if (name.starts_with("nvme") && has_fabric_controller(directory)) return {remote, "NVMe over fabrics"};
  if (!exists(directory + "/device")) {
    if (!members_of(root, name).empty()) return {stacked, "repeats its members' I/O"};
    return {not_a_disk, "virtual: no hardware behind it"};
  }
  // Some RAID controllers call their fixed volumes removable, and so does a SATA port that allows hot
  // plugging. Sticks and card readers are on USB, so the flag only tells that a drive may be empty.
  const std::string size = read_attribute(directory + "/size");
  if (read_attribute(directory + "/removable") == "1" && size.empty()) return {removable, "removable medium"};
  // A dead drive's size drops to 0 too, but it is no empty slot.
  if (size == "0" && !is_out_of_service(read_attribute(directory + "/device/state")))
    return {removable, "empty: size 0", true};
  return {local, "local disk"};
}

}  // namespace

BlockDevice inspect_block_device(const std::string& root, std::string_view name) {
  const std::string directory = root + sysfs_directory(name);
  const auto [kind, why, provisional] = recognise(root, directory, name);
  const std::string iostats_path = sysfs_directory(name) + "/queue/iostats";
  const std::string state_path = sysfs_directory(name) + "/device/state";
  const std::string rotational = read_attribute(directory + "/queue/rotational");
  return {
      .kind = kind,
      .why = why,
      .provisional = provisional,
      .rotational = rotational == "0" || rotational == "1" ? std::optional{rotational == "1"} : std::nullopt,
      .accounted = read_attribute(root + iostats_path) != "0",
      .iostats_path = iostats_path,
      .state_path = exists(root + state_path) ? state_path : "",
      .sequence = read_attribute(directory + "/diskseq")};
}

bool is_out_of_service(std::string_view state) {
  static constexpr auto kStates =
      std::to_array<std::string_view>({"offline", "transport-offline", "blocked", "cancel", "deleted", "dead",
                                       "deleting", "resetting", "connecting"});
  return contains(kStates, take_word(state));
}

bool is_partition_of(std::string_view name, std::string_view disk) {
  if (disk.empty() || !name.starts_with(disk)) return false;
  return is_numbered(name.substr(disk.size()), is_digit(disk.back()) ? "p" : "");
}

std::optional<std::string> nvme_head_of(std::string_view name) {
  const std::string_view subsystem = take_until(name, 'c');
  const std::string_view controller = take_until(name, 'n');
  if (!is_numbered(subsystem, "nvme") || !is_digits(controller) || !is_digits(name)) return std::nullopt;
  return formatted("{}n{}", subsystem, name);
}

std::vector<std::string> members_of(const std::string& root, std::string_view name) {
  std::vector<std::string> members = list_directory(root + sysfs_directory(name) + "/slaves");
  for (std::string& member : members) std::ranges::replace(member, '!', '/');
  return members;
}

bool is_multipath_volume(const std::string& root, std::string_view name) {
  return read_attribute(root + sysfs_directory(name) + "/dm/uuid").starts_with("mpath-");
}

std::vector<std::string> hardware_ids(const std::string& root, std::string_view name) {
  std::vector<std::string> ids;
  for (const std::string_view file : {"wwid", "device/wwid", "serial", "device/serial", "dm/uuid"}) {
    std::string id = read_attribute(formatted("{}{}/{}", root, sysfs_directory(name), file));
    if (!id.empty()) ids.push_back(std::move(id));
  }
  return ids;
}

}  // namespace nodeward::collectors
