// File systems that are dead, read-only, missing or full.
//
// With no row, only this node's own disks are looked at. What hosts share would close them all at once, and
// what a user can mount would let that user close the host.
#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/backing.hpp"
#include "collectors/health/file_system.hpp"
#include "collectors/health/space.hpp"

namespace nodeward::health {
namespace {

using collectors::is_at_or_below;
using collectors::Mount;
using collectors::MountTable;

constexpr std::string_view kSharedTypes =
    "nfs nfs4 lustre gpfs beegfs ceph cifs panfs wekafs fuse.glusterfs gfs2 ocfs2";
constexpr const char* kReadOnly = "it read-only";

MountTable read_fstab(Inspection& node) { return collectors::parse_fstab(node.read_once("/etc/fstab")); }

// udisks and its like give a user's stick or image these options.
bool is_own_disk(Inspection& node, const Mount& mount) {
  if (!mount.is_on_disks()) return false;
  const Backing backing = backing_of(node.root(), mount);
  const bool may_be_a_users = backing == Backing::movable || is_at_or_below(mount.point, "/media") ||
                              is_at_or_below(mount.point, "/run/media");
  return backing != Backing::remote &&
         !(may_be_a_users && mount.has_option("nosuid") && mount.has_option("nodev"));
}

// The first mount of the whole of each file system. The others are bind mounts, with options of their own.
std::vector<const Mount*> main_mounts(const MountTable& mounts) {
  std::map<std::pair<collectors::DeviceNumber, std::string>, const Mount*> chosen;
  for (const Mount& mount : mounts.all()) {
    if (!mount.is_on_disks()) continue;
    const Mount*& main = chosen[{mount.number, mount.id.empty() ? mount.source : ""}];
    if (main == nullptr || mount.directory.size() < main->directory.size()) main = &mount;
  }
  std::vector<const Mount*> mains;
  for (const auto& [key, mount] : chosen) mains.push_back(mount);
  return mains;
}

// The kernel has made it read-only though nobody asked, or /etc/fstab wants it writable. A diskless node
// may keep a read-only root with an ordinary /etc/fstab.
bool has_lost_writes(Inspection& node, const Mount& main) {
  if (!main.is_file_system_read_only) return false;
  const MountTable fstab = read_fstab(node);
  const Mount* const wanted = fstab.at(main.point);
  return !(wanted != nullptr && main.point != "/" ? *wanted : main).is_mounted_read_only();
}

void check_own_disk(Inspection& node, const Mount& main, bool is_hidden) {
  if (main.is_file_system_read_only) {
    if (has_lost_writes(node, main) && !report_lost_device(node, main.point, main))
      node.fault(main.point, kWritable, kReadOnly);
  } else if (is_hidden) {
    report_lost_device(node, main.point, main);
  } else if (const auto space = examine_file_system(node, main.point, main); space && space->is_read_only) {
    // An administrator may have remounted it since the pass began. The next pass then judges that.
    const Mount* const now = node.mounts().at(main.point);
    if (now != nullptr && now->options == main.options) node.fault(main.point, kWritable, kReadOnly);
  }
}

void check_directory(Inspection& node, const Rule& rule, const Mount& mount, bool is_scratch) {
  const bool needs_writes = !rule.allows_read_only;
  if (needs_writes && is_read_only_for_jobs(node, mount)) return node.fault(rule.item, kWritable, kReadOnly);
  const auto space = examine_file_system(node, rule.item, mount);
  if (!space || !needs_writes) return;
  if (space->is_read_only) return node.fault(rule.item, kWritable, kReadOnly);
  if (rule.asks_for_space() || (is_scratch && mount.needs_no_server()))
    check_space(node, rule, *space, mount.needs_no_server());
}

void check_expected_mount(Inspection& node, const Rule& rule, bool is_scratch) {
  // Looking inside it first lets an automounter do its work.
  static_cast<void>(exists(node.root() + rule.item + "/."));
  const auto point = node.root().empty() ? real_path(rule.item) : rule.item;
  if (!point && errno == EACCES) return node.unknown(rule.item, std::strerror(EACCES));
  const Mount* const mount = node.mounts().at(point.value_or(rule.item));
  if (mount == nullptr || mount->type == "autofs")
    return node.missing(rule.item, "a mounted file system", "none");
  check_directory(node, rule, Mount{*mount}, is_scratch);
}

// Whether the node should have mounted this line of /etc/fstab by itself, with no server's help.
bool is_own_duty(Inspection& node, const Mount& line) {
  if (line.has_option("noauto") || line.has_option("_netdev")) return false;
  if (!line.has_option("bind") && !line.has_option("rbind"))
    return line.needs_no_server() || line.type == "auto";
  const MountTable fstab = read_fstab(node);
  const Mount* const source = fstab.holding(line.source);
  return source == nullptr || source->needs_no_server();
}

// The first of SCRATCH_DIR that exists.
void check_scratch(Inspection& node, const Rules& rules) {
  const std::vector<std::string>& directories = node.settings().scratch_directories;
  const bool is_named = directories != settings::CollectorSettings{}.scratch_directories;
  const MountTable& mounts = node.mounts();
  const MountTable fstab = read_fstab(node);
  for (const std::string& written : directories) {
    const std::string path = resolve_path("/", written);
    if (std::ranges::count(rules, path, &Rule::item) > 0) return;
    if (const Mount* const line = missing_mount(node.root(), mounts, fstab, path)) {
      if (is_own_duty(node, *line))
        node.fault(path, formatted("{} mounted, as in /etc/fstab", line->point), "it not mounted");
      return;
    }
    const Mount* const mount = mount_holding(node.root(), mounts, path);
    if (mount == nullptr) continue;
    if (!mount->needs_no_server() || (!is_named && mount->point == "/")) return;
    if (node.until_devices_change("scratch on " + mount->id + mount->source,
                                  [&] { return mount->is_on_disks() && !is_own_disk(node, *mount); }))
      return;
    const Mount* const wanted = fstab.at(mount->point);
    return check_directory(node,
                           {.item = path, .allows_read_only = wanted != nullptr && wanted->is_read_only()},
                           Mount{*mount}, true);
  }
}

std::vector<Step> plan_mounts(Inspection& node, const Rules& rules) {
  const MountTable& mounts = node.mount_table();
  std::set<std::string> named;
  for (const Rule& rule : rules) named.insert(rule.item);
  std::vector<Step> steps;
  for (const Mount* const main : main_mounts(mounts)) {
    if (named.contains(main->point) || !is_own_disk(node, *main)) continue;
    const bool is_hidden =
        mounts.at(main->point)->number != main->number || mounts.at(main->point)->type != main->type;
    Step step = step_on_path(node, main->point, [mount = *main, is_hidden](Inspection& seen) {
      check_own_disk(seen, mount, is_hidden);
    });
    step.mount_id = main->id;
    // With no device to watch, as under ZFS, a hang cannot be told from heavy load.
    step.is_fault_to_hang =
        mounts.is_reached_without_server(main->point) && (main->number.major != 0 || !step.device.empty());
    steps.push_back(std::move(step));
  }
  // If its file system hangs, the step above tells.
  std::set<std::string> scratch;
  for (const std::string& directory : node.settings().scratch_directories)
    scratch.insert(resolve_path("/", directory));
  steps.push_back(step_on_path(node, resolve_path("/", node.settings().scratch_directories.front()),
                               [rules](Inspection& seen) { check_scratch(seen, rules); }));
  steps.back().is_fault_to_hang = false;
  steps.back().mount_id += " scratch";
  for (const Rule& rule : rules) {
    steps.push_back(
        step_on_path(node, rule.item, [rule, is_scratch = scratch.contains(rule.item)](Inspection& seen) {
          check_expected_mount(seen, rule, is_scratch);
        }));
  }
  return steps;
}

std::string suggested_expectation(Inspection& node, const Mount& mount) {
  if (is_read_only_for_jobs(node, mount)) return "ro";
  if (!mount.is_on_disks() || !contains(node.settings().scratch_directories, mount.point)) return "rw";
  const auto space = collectors::measure_free_space(node.root() + mount.point);
  return space && space->total_inodes > 0 && space->inodes > space->total_inodes / 10 ? "rw inodes=1%" : "rw";
}

// Where the node has an /etc/fstab, a mount that is not in it may be there only for now.
Suggestions suggest_mounts(Inspection& node) {
  const MountTable& mounts = node.mounts();
  const MountTable fstab = read_fstab(node);
  Suggestions rows;
  for (const Mount& mount : mounts.all()) {
    const bool is_system = mount.point == "/" ||
                           std::ranges::any_of(words("/boot /dev /etc /media /proc /run /snap /sys /var/lib"),
                                               [&](auto top) { return is_at_or_below(mount.point, top); });
    if (is_system || mounts.at(mount.point) != &mount) continue;
    const Mount* const above = mounts.holding(directory_name(mount.point));
    const bool is_automatic = above != nullptr && above->type == "autofs";
    const bool holds_data = mount.is_on_disks() || contains(words(kSharedTypes), mount.type);
    const bool is_lasting = fstab.all().empty() || fstab.at(mount.point) != nullptr || mount.type == "zfs" ||
                            mount.type == "gpfs" ||
                            contains(node.settings().scratch_directories, mount.point);
    if (holds_data && is_lasting && !is_automatic)
      rows.push_back({mount.point, suggested_expectation(node, mount),
                      !mount.is_on_disks() || backing_of(node.root(), mount) == Backing::remote});
  }
  return rows;
}

}  // namespace

constexpr Check kMountCheck{.name = "mount",
                            .item = Check::Item::path,
                            .expectations = "access size space",
                            .plan = plan_mounts,
                            .suggest = suggest_mounts};

}  // namespace nodeward::health
