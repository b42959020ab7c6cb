// File systems that are missing, read-only, full or hung.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <climits>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/collector.hpp"
#include "collectors/health/check.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::health {
namespace {

using collectors::Mount;
using Mounts = std::vector<Mount>;

constexpr std::string_view kDiskTypes = "ext2 ext3 ext4 xfs btrfs";
constexpr std::string_view kOtherDataTypes =
    "zfs nfs nfs4 lustre gpfs beegfs ceph cifs panfs wekafs fuse.glusterfs";
constexpr const char* kWritable = "it writable";

// The last one hides the others.
const Mount* mount_at(const Mounts& mounts, const std::string& point) {
  const auto found =
      std::find_if(mounts.rbegin(), mounts.rend(), [&](const Mount& each) { return each.point == point; });
  return found == mounts.rend() || found->type == "autofs" ? nullptr : &*found;
}

// The kernel has made it read-only though nobody asked, or /etc/fstab wants it writable. A diskless node
// may keep a read-only root with an ordinary /etc/fstab.
bool has_lost_writes(const Mount& mount, const Mounts& mounts, const Mounts& fstab) {
  if (!mount.is_file_system_read_only || !contains(words(kDiskTypes), mount.type)) return false;
  const Mount* const wanted = mount_at(fstab, mount.point);
  if (wanted != nullptr && mount.point != "/") return !wanted->is_read_only();
  return std::ranges::none_of(
      mounts, [&](const Mount& each) { return each.number == mount.number && each.is_mounted_read_only; });
}

// Returns errno, or 0 if the file system takes writes. No file can have so long a name, so nothing is
// removed and no disk is used. But the call first asks for write access, and waits for a frozen file system.
int try_write_access(const std::string& directory, const Mount& mount, const std::string& root) {
  if (::rmdir(formatted("{}/{}", directory, std::string(NAME_MAX + 1, 'x')).c_str()) != 0 && errno == EROFS)
    return EROFS;
  if (mount.type != "ext4") return 0;
  // After an error, ext4 on some kernels still says rw. Only a write tells.
  for (const std::string& device : collectors::source_devices(root, mount)) {
    if (parse_number(read_attribute(formatted("{}/sys/fs/ext4/{}/errors_count", root, device))) > 0 &&
        !Fd{::open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)} &&
        (errno == EROFS || errno == EIO))
      return errno;
  }
  return 0;
}

void check_space(const Inspection& node, const Rule& rule, const struct statvfs& space) {
  const double free_mb =
      static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize) / collectors::kBytesPerMb;
  const double free_percent = 100 * static_cast<double>(space.f_bavail) / static_cast<double>(space.f_blocks);
  if (space.f_files > 0 && space.f_favail == 0) return node.fault(rule.item, "free inodes", "it full");
  if (space.f_blocks > 0 && free_mb < 1 && free_percent < 1)
    return node.fault(rule.item, "free space", "it full");
  if (free_mb < rule.size_mb)
    return node.fault(rule.item, formatted("{:.0f} MB free", rule.size_mb.value_or(0)),
                      formatted("{:.0f} MB", free_mb));
  if (free_percent < rule.percent)
    node.fault(rule.item, formatted("{:g}% free", rule.percent.value_or(0)),
               formatted("{:.1f}%", free_percent));
}

void probe(const Inspection& node, const Rule& rule, const Mount& mount) {
  if (mount.is_read_only() && !rule.allows_read_only) return node.fault(rule.item, kWritable, "it read-only");
  const std::string directory = node.root + rule.item;
  // An XFS that has shut itself down fails stat(), but not statvfs().
  struct stat status {};
  struct statvfs space {};
  if (::stat(directory.c_str(), &status) != 0 || ::statvfs(directory.c_str(), &space) != 0) {
    // A captured root lacks the directory, and we may not be allowed to look.
    if (errno != ENOENT && errno != EACCES) node.fault(rule.item, "it to work", std::strerror(errno));
    return;
  }
  if (rule.allows_read_only) return;
  if (const int error = node.root.empty() ? try_write_access(directory, mount, node.root) : 0; error != 0)
    return node.fault(rule.item, kWritable, error == EROFS ? "it read-only" : std::strerror(error));
  // A full server would otherwise close every host at once, and no job could clean it up.
  if (rule.size_mb || rule.percent || mount.source.starts_with("/dev/") || mount.type == "tmpfs" ||
      mount.type == "zfs")
    check_space(node, rule, space);
}

void check_expected_mount(const Inspection& node, const Rule& rule) {
  if (!node.begin(rule.item)) return;
  // Looking inside it first lets an automounter do its work.
  static_cast<void>(exists(node.root + rule.item + "/."));
  const std::string point = node.root.empty() ? real_path(rule.item).value_or(rule.item) : rule.item;
  const Mounts mounts = collectors::read_mounts(node.root);
  const Mount* const mount = mount_at(mounts, point);
  mount != nullptr ? probe(node, rule, *mount) : node.fault(rule.item, "a mounted file system", "none");
}

// The first of SCRATCH_DIR that exists.
void check_scratch(const Inspection& node, const Mounts& mounts, const Mounts& fstab) {
  const bool is_named =
      node.settings.scratch_directories != settings::CollectorSettings{}.scratch_directories;
  for (const std::string& written : node.settings.scratch_directories) {
    const std::string path = resolve_path("/", written);
    if (std::ranges::count(node.rules, path, &Rule::item) > 0 || !node.begin(path)) return;
    if (const auto point = missing_mount_point(node.root, mounts, path))
      return node.fault(path, formatted("{} mounted, as in /etc/fstab", *point), "it not mounted");
    const std::optional<Mount> mount = mount_holding(node.root, mounts, path);
    if (!mount) continue;
    const Mount* const wanted = mount_at(fstab, mount->point);
    if (is_named || mount->point != "/")
      probe(node, {.item = path, .allows_read_only = wanted != nullptr && wanted->is_read_only()}, *mount);
    return;
  }
}

void check_mounts(const Inspection& node) {
  const Mounts mounts = collectors::read_mounts(node.root);
  const Mounts fstab = collectors::read_fstab(node.root);
  std::vector<collectors::DeviceNumber> reported;
  for (const Mount& mount : mounts) {
    if (!has_lost_writes(mount, mounts, fstab) || contains(reported, mount.number)) continue;
    reported.push_back(mount.number);
    if (std::ranges::count(node.rules, mount.point, &Rule::item) == 0)
      node.fault(mount.point, kWritable, "it read-only");
  }
  check_scratch(node, mounts, fstab);
  for (const Rule& rule : node.rules) check_expected_mount(node, rule);
}

// Where the node has an /etc/fstab, a mount that is not in it may be there only for now.
Suggestions suggest_mounts(const Inspection& node) {
  const Mounts mounts = collectors::read_mounts(node.root);
  const Mounts fstab = collectors::read_fstab(node.root);
  const auto is_below = [](const std::string& path, std::string_view top) {
    return (path + "/").starts_with(formatted("{}/", top));
  };
  Suggestions rows;
  for (const Mount& mount : mounts) {
    const bool is_system = std::ranges::any_of(words("/boot /dev /etc /media /run /snap /var/lib"),
                                               [&](auto top) { return is_below(mount.point, top); });
    const bool is_automatic = std::ranges::any_of(mounts, [&](const Mount& each) {
      return each.type == "autofs" && each.point != mount.point && is_below(mount.point, each.point);
    });
    const bool holds_data =
        contains(words(kDiskTypes), mount.type) || contains(words(kOtherDataTypes), mount.type);
    const bool is_lasting = fstab.empty() || mount_at(fstab, mount.point) != nullptr || mount.type == "zfs" ||
                            mount.type == "gpfs" || contains(node.settings.scratch_directories, mount.point);
    if (holds_data && is_lasting && !is_system && !is_automatic && mount_at(mounts, mount.point) == &mount)
      rows.emplace_back(mount.point, mount.is_read_only() ? "ro" : "rw");
  }
  return rows;
}

}  // namespace

constexpr Check kMountCheck{"mount", Check::Item::path, "access size percent", check_mounts, suggest_mounts};

}  // namespace nodeward::health
