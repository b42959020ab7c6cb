#include "collectors/mounts.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr int kMaxLinks = 40;
constexpr std::string_view kDev = "/dev/";

// Only the space separates the kernel's fields. It does not escape a carriage return, and a user can put one
// in the name of a mount point.
std::optional<Mount> parse_mountinfo_line(const std::vector<std::string_view>& fields) {
  constexpr std::ptrdiff_t kFixedFields = 6;
  if (std::ssize(fields) <= kFixedFields) return std::nullopt;
  const auto dash = std::find(fields.begin() + kFixedFields, fields.end(), "-");
  if (fields.end() - dash < 3) return std::nullopt;
  std::string_view minor = fields[2];
  const std::string_view major = take_until(minor, ':');
  return Mount{.number = {parse_integer<std::uint32_t>(major).value_or(0),
                          parse_integer<std::uint32_t>(minor).value_or(0)},
               .point = unescape(fields[4]),
               .type = std::string{dash[1]},
               .source = unescape(dash[2]),
               .options = std::string{fields[5]},
               .is_file_system_read_only = fields.end() - dash > 3 && forbids_writes(dash[3]),
               .id = std::string{fields[0]},
               .directory = unescape(fields[3]),
               .server_address = std::string{fields.end() - dash > 3 ? option_value(dash[3], "addr") : ""}};
}

std::optional<Mount> parse_fstab_line(const std::vector<std::string_view>& fields) {
  if (fields.size() < 3 || fields[0].starts_with('#') || !fields[1].starts_with('/')) return std::nullopt;
  return Mount{.point = resolve_path("/", unescape(fields[1])),
               .type = std::string{fields[2]},
               .source = unescape(fields[0]),
               .options = fields.size() > 3 ? std::string{fields[3]} : ""};
}

// "/a" for "/a/b", and "/" for "/a".
std::string_view parent_of(std::string_view path) {
  return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

struct Followed {
  std::string path;
  bool is_there = true;  // as far as could be seen
};

Followed follow_links(const std::string& root, const MountTable& mounts, const std::string& written) {
  std::string path = resolve_path("/", written);
  int links = 0;
  for (std::size_t end = 0; end < path.size() && links < kMaxLinks;) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string step = path.substr(0, end);
    const Mount* const holder = mounts.holding(step);
    if (mounts.has_mount_at_or_below(step) || holder == nullptr) continue;
    if (!holder->needs_no_server() && holder->point != "/") continue;
    if (const auto target = read_link(root + step)) {
      path = resolve_path(directory_name(step), *target + path.substr(end));
      end = 0;
      ++links;
    } else if (errno == ENOENT || errno == ENOTDIR) {
      return {path, false};
    }
  }
  return {path, links < kMaxLinks};
}

}  // namespace

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned code = 0;
    const bool escaped = text.size() >= 4 && text.front() == '\\' &&
                         std::from_chars(text.data() + 1, text.data() + 4, code, 8).ptr == text.data() + 4;
    plain += escaped ? static_cast<char>(code) : text.front();
    text.remove_prefix(escaped ? 4 : 1);
  }
  return plain;
}

std::string_view option_value(std::string_view options, std::string_view name) {
  while (!options.empty()) {
    std::string_view option = take_until(options, ',');
    if (take_until(option, '=') == name) return option;
  }
  return "";
}

bool Mount::has_option(std::string_view option) const {
  for (std::string_view rest = options; !rest.empty();) {
    if (take_until(rest, ',') == option) return true;
  }
  return false;
}

bool Mount::is_on_disks() const {
  static constexpr auto kTypes = std::to_array<std::string_view>(
      {"ext4", "xfs", "btrfs", "zfs", "ext3", "ext2", "f2fs", "bcachefs", "jfs", "reiserfs"});
  return contains(kTypes, type);
}

bool Mount::needs_no_server() const {
  return is_on_disks() || type == "tmpfs" || type == "devtmpfs" || type == "rootfs" || type == "overlay";
}

// After an error, ext4 on newer kernels goes on saying rw, and adds emergency_ro or shutdown.
bool forbids_writes(std::string_view options, char separator) {
  while (!options.empty()) {
    const std::string_view option = take_until(options, separator);
    if (option == "ro" || option == "emergency_ro" || option == "shutdown") return true;
  }
  return false;
}

MountTable::MountTable(std::vector<Mount> mounts) : mounts_(std::move(mounts)) {
  for (std::size_t i = 0; i < mounts_.size(); ++i) by_point_[mounts_[i].point] = i;
}

const Mount* MountTable::at(std::string_view point) const {
  const auto found = by_point_.find(point);
  return found == by_point_.end() ? nullptr : &mounts_[found->second];
}

const Mount* MountTable::holding(std::string_view path) const {
  for (; path.starts_with('/'); path = parent_of(path)) {
    if (const Mount* const mount = at(path); mount != nullptr || path == "/") return mount;
  }
  return nullptr;
}

bool MountTable::has_mount_at_or_below(const std::string& path) const {
  const auto below = by_point_.lower_bound(path + "/");
  return at(path) != nullptr || (below != by_point_.end() && is_at_or_below(below->first, path));
}

bool MountTable::is_reached_without_server(std::string_view path) const {
  for (const Mount* mount = holding(path); mount != nullptr; mount = holding(parent_of(mount->point))) {
    if (!mount->needs_no_server()) return false;
    if (mount->point == "/") break;
  }
  return true;
}

bool MountTable::is_read_only_view() const {
  const Mount* const top = at("/");
  return top != nullptr && !top->id.empty() && top->is_mounted_read_only() && !top->is_file_system_read_only;
}

MountTable parse_mounts(std::string_view text) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    std::optional<Mount> mount = parse_mountinfo_line(fields);
    if (!mount) mount = parse_fstab_line(fields);
    if (mount && mount->point.starts_with('/')) mounts.push_back(std::move(*mount));
  }
  return MountTable{std::move(mounts)};
}

MountTable parse_fstab(std::string_view text) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(text, '\n')) {
    if (auto mount = parse_fstab_line(words(line))) mounts.push_back(std::move(*mount));
  }
  return MountTable{std::move(mounts)};
}

bool is_at_or_below(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (directory == "/" || path.size() == directory.size() || path[directory.size()] == '/');
}

const Mount* mount_holding(const std::string& root, const MountTable& mounts, const std::string& path) {
  const Followed followed = follow_links(root, mounts, path);
  return followed.is_there ? mounts.holding(followed.path) : nullptr;
}

const Mount* missing_mount(const std::string& root, const MountTable& mounts, const MountTable& fstab,
                           const std::string& path) {
  if (mounts.all().empty() || fstab.all().empty()) return nullptr;
  const std::string real = follow_links(root, mounts, path).path;
  for (const std::string& spelling : {resolve_path("/", path), real}) {
    const Mount* const entry = fstab.holding(spelling);
    if (entry == nullptr || entry->point == "/") continue;
    // The kernel lists a mount under its real path. A deeper mount that holds `path` serves as well.
    const Mount* const holder = mounts.holding(real);
    const std::string point = follow_links(root, mounts, entry->point).path;
    if (mounts.at(point) == nullptr && (holder == nullptr || !is_at_or_below(holder->point, point)))
      return entry;
  }
  return nullptr;
}

std::string device_name_of(const std::string& root, const std::string& dev_path) {
  std::string path = dev_path;
  for (int links = 0; links < kMaxLinks; ++links) {
    const auto target = read_link(root + path);
    if (!target) break;
    path = resolve_path(directory_name(path), *target);
  }
  return path.starts_with(kDev) ? path.substr(kDev.size()) : std::string{};
}

std::string device_below(const std::string& root, const Mount& mount) {
  if (mount.number.major == 0)
    return mount.source.starts_with(kDev) ? device_name_of(root, mount.source) : "";
  const auto entry =
      read_link(formatted("{}/sys/dev/block/{}:{}", root, mount.number.major, mount.number.minor));
  return std::string{base_name(entry.value_or(""))};
}

std::vector<std::string> source_devices(const std::string& root, const Mount& mount) {
  if (!mount.source.starts_with(kDev)) return {};
  const std::string name = device_name_of(root, mount.source);
  if (mount.type == "btrfs") {
    for (const std::string& uuid : list_directory(root + "/sys/fs/btrfs")) {
      auto members = list_directory(formatted("{}/sys/fs/btrfs/{}/devices", root, uuid));
      if (contains(members, name)) return members;
    }
  }
  return {name};
}

}  // namespace nodeward::collectors
