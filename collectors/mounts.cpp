#include "collectors/mounts.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr int kMaxLinks = 40;
constexpr std::string_view kDev = "/dev/";

// The kernel writes a blank in a path as \040.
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

bool is_at_or_below(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (directory == "/" || path.size() == directory.size() || path[directory.size()] == '/');
}

// After an error, ext4 on newer kernels goes on saying rw, and adds emergency_ro or shutdown.
bool forbids_writes(std::string_view options) {
  return std::ranges::any_of(split(options, ','), [](std::string_view option) {
    return option == "ro" || option == "emergency_ro" || option == "shutdown";
  });
}

// `path` with its symbolic links followed below `root`. It need not exist.
std::string follow_links(const std::string& root, std::string path) {
  path = resolve_path("/", path);
  int links = 0;
  for (std::size_t end = 0; end < path.size() && links < kMaxLinks;) {
    end = std::min(path.find('/', end + 1), path.size());
    if (const auto target = read_link(root + path.substr(0, end))) {
      path = resolve_path(directory_name(path.substr(0, end)), *target + path.substr(end));
      end = 0;
      ++links;
    }
  }
  return path;
}

bool answers_promptly(const Mount& mount) {
  return mount.number.major != 0 || mount.source.starts_with(kDev) || mount.type == "tmpfs" ||
         mount.point == "/";
}

}  // namespace

const Mount* deepest_mount(const std::vector<Mount>& mounts, std::string_view path) {
  const Mount* deepest = nullptr;
  for (const Mount& mount : mounts) {
    if (!is_at_or_below(path, mount.point)) continue;
    if (deepest == nullptr || mount.point.size() >= deepest->point.size()) deepest = &mount;
  }
  return deepest;
}

std::vector<Mount> parse_mounts(std::string_view text) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = words(line);
    if (fields.empty() || fields.front().starts_with('#')) continue;
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() >= 6 && fields.end() - dash >= 3) {
      std::string_view minor = fields[2];
      const std::string_view major = take_until(minor, ':');
      const DeviceNumber number{parse_integer<std::uint32_t>(major).value_or(0),
                                parse_integer<std::uint32_t>(minor).value_or(0)};
      mounts.push_back({number, unescape(fields[4]), std::string{dash[1]}, unescape(dash[2]),
                        forbids_writes(fields[5]), fields.end() - dash > 3 && forbids_writes(dash[3])});
    } else if (fields.size() >= 3 && fields[1].starts_with('/')) {
      mounts.push_back({{},
                        resolve_path("/", unescape(fields[1])),
                        std::string{fields[2]},
                        unescape(fields[0]),
                        fields.size() > 3 && forbids_writes(fields[3])});
    }
  }
  return mounts;
}

std::vector<Mount> read_mounts(const std::string& root) {
  auto text = read_file(root + "/proc/self/mountinfo");
  if (!text) text = read_file(root + "/proc/mounts");
  return parse_mounts(std::move(text).value_or(""));
}

std::vector<Mount> read_fstab(const std::string& root) {
  return parse_mounts(read_file(root + "/etc/fstab").value_or(""));
}

std::optional<Mount> mount_holding(const std::string& root, const std::vector<Mount>& mounts,
                                   std::string path) {
  path = resolve_path("/", path);
  int links = 0;
  for (std::size_t end = 0; end < path.size() && links < kMaxLinks;) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string step = path.substr(0, end);
    const Mount* holder = deepest_mount(mounts, step);
    const bool leads_to_mount =
        std::ranges::any_of(mounts, [&](const Mount& each) { return is_at_or_below(each.point, step); });
    if (leads_to_mount || holder == nullptr || !answers_promptly(*holder)) continue;
    if (const auto target = read_link(root + step)) {
      path = resolve_path(directory_name(step), *target + path.substr(end));
      end = 0;
      ++links;
    } else if (!exists(root + step)) {
      return std::nullopt;
    }
  }
  const Mount* holder = deepest_mount(mounts, path);
  return holder != nullptr && links < kMaxLinks ? std::optional{*holder} : std::nullopt;
}

std::optional<std::string> missing_mount_point(const std::string& root, const std::vector<Mount>& mounts,
                                               const std::string& path) {
  if (mounts.empty()) return std::nullopt;  // this root does not tell what is mounted
  const std::vector<Mount> wanted = read_fstab(root);
  for (const std::string& spelling : {resolve_path("/", path), follow_links(root, path)}) {
    const Mount* const entry = deepest_mount(wanted, spelling);
    if (entry == nullptr || entry->point == "/") continue;
    // The kernel lists a mount under its real path. A deeper mount that holds `path` serves as well.
    const Mount* const holder = deepest_mount(mounts, follow_links(root, path));
    const std::string point = follow_links(root, entry->point);
    const bool is_mounted = std::ranges::find(mounts, point, &Mount::point) != mounts.end();
    if (!is_mounted && (holder == nullptr || !is_at_or_below(holder->point, point))) return entry->point;
  }
  return std::nullopt;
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
