#include "collectors/health/backing.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/block_device.hpp"

namespace nodeward::health {
namespace {

constexpr int kDeepestStack = 16;

// `entry` is a link in /sys that leads to a disk or a partition.
Backing backing_at(const std::string& root, const std::string& entry, int depth) {
  using collectors::DeviceKind;
  const auto real = real_path(entry);
  if (!real) return errno == ENOENT ? Backing::gone : Backing::fixed;
  const std::string directory = exists(*real + "/partition") ? directory_name(*real) : *real;
  const std::string name = replace_all(base_name(directory), "!", "/");
  const collectors::BlockDevice device = collectors::inspect_block_device(root, name);
  if (device.kind == DeviceKind::remote || collectors::is_multipath_volume(root, name))
    return Backing::remote;
  if ((device.kind == DeviceKind::removable && !device.provisional) || is_numbered(name, "loop"))
    return Backing::movable;
  const Result<std::vector<std::string>> members = read_directory(directory + "/slaves");
  // DRBD works without a disk of its own.
  if (!members || !(is_numbered(name, "dm-") || name.starts_with("md")) || depth == kDeepestStack)
    return Backing::fixed;
  // An array may live on while some members are gone. The check `array` tells of that.
  Backing all = Backing::gone;
  for (const std::string& member : *members) {
    const Backing one = backing_at(root, formatted("{}/slaves/{}", directory, member), depth + 1);
    if (one == Backing::remote) return one;
    all = std::min(all, one);
  }
  return all;
}

}  // namespace

Backing backing_of(const std::string& root, const std::string& device) {
  if (device.empty() || !exists(root + "/sys/class/block")) return Backing::fixed;
  return backing_at(root, formatted("{}/sys/class/block/{}", root, replace_all(device, "/", "!")), 0);
}

Backing backing_of(const std::string& root, const collectors::Mount& mount) {
  if (mount.number.major != 0 && exists(root + "/sys/dev/block"))
    return backing_at(root, formatted("{}/sys/dev/block/{}:{}", root, mount.number.major, mount.number.minor),
                      0);
  // A name in /dev proves nothing by its absence: a container has few, and /dev/root never exists.
  const Backing backing = backing_of(root, device_below(root, mount));
  return backing == Backing::gone ? Backing::fixed : backing;
}

}  // namespace nodeward::health
