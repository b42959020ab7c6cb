#include "agent/ops/capture/capture.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::capture {
namespace {

constexpr int kMaxLinksOnTheWay = 40;

// The clock and the counters come first, and so close together. /proc/self and /proc/net are links into a
// process's directory, so these are copied by name and not mirrored.
constexpr auto kProcFiles = std::to_array<std::string_view>(
    {"/proc/uptime", "/proc/diskstats", "/proc/self/mountstats", "/proc/pressure/io", "/proc/pressure/memory",
     "/proc/net/dev", "/proc/self/mountinfo", "/proc/mounts", "/proc/meminfo", "/proc/sys/kernel/hostname",
     "/proc/sys/kernel/osrelease"});

// A directory's pattern, and the files in it whose content matters.
constexpr auto kAttributes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"/sys/class/infiniband/*/ports/*",
     "state rate link_layer counters/port_*_data counters_ext/port_*_data_64"},
    {"/sys/devices/system/node/node*", "meminfo cpulist"},
    {"/sys/kernel/sunrpc/xprt-switches/*/xprt-*", "xprt_info dstaddr"},
    {"/sys/kernel", "uevent_seqnum"},
    {"/sys/fs/cgroup", "cgroup.controllers"},
    {"/sys/block/*",
     "queue/rotational queue/iostats removable size diskseq wwid serial dm/uuid dm/name md/degraded "
     "md/array_state"},
    {"/sys/class/net/*", "operstate carrier speed"},
    {"/sys/devices/system", "cpu/online edac/mc/mc*/ue_count"},
    {"/sys/bus/pci/devices/*", "class vendor device current_link_width"},
    {"/sys/block/*/device", "vendor model state wwid serial transport nvme*/transport"},
});

// These matter only by being there, or by where they lead.
constexpr auto kShapes = std::to_array<std::string_view>(
    {"/sys/block/*", "/sys/block/*/device", "/sys/block/*/slaves/*", "/sys/class/srp_host/*",
     "/sys/class/net/*/device", "/sys/class/infiniband/*/ports/*", "/sys/fs/btrfs/*/devices/*",
     "/sys/bus/pci/devices/*/driver", "/sys/class/infiniband/*/device", "/sys/dev/block/*",
     "/sys/class/block/*", "/sys/class/block/*/partition", "/dev/disk/by-id/*", "/dev/mapper/*"});

class Mirror {
 public:
  Mirror(const std::string& from, const std::string& to) : from_(from), to_(to) {}

  Result<> copy_matches(std::string_view pattern, bool with_content) const {
    std::vector<std::string> paths{""};
    for (const std::string_view part : split(pattern.substr(1), '/')) {
      std::vector<std::string> longer;
      for (const std::string& path : paths) {
        if (part.find_first_of("*?[") == std::string_view::npos) {
          longer.push_back(formatted("{}/{}", path, part));
          continue;
        }
        for (const std::string& name : list_directory(from_ + path)) {
          if (matches_glob(std::string{part}, name)) longer.push_back(formatted("{}/{}", path, name));
        }
      }
      paths = std::move(longer);
    }
    for (const std::string& path : paths) NW_TRY(copy(path, with_content));
    return Ok{};
  }

 private:
  // The links on the way are kept, because the bus that a disk is on is read from them. They are followed
  // here and never by the kernel, so that an absolute link cannot lead a write out of the capture.
  Result<> copy(std::string ahead, bool with_content) const {
    std::string reached = "/";
    for (int links = 0; !ahead.empty() && links < kMaxLinksOnTheWay;) {
      std::string_view rest = ahead;
      const std::string next = resolve_path(reached, take_until(rest, '/'));
      const std::string copy_path = to_ + next;
      struct stat status {};
      if (::lstat((from_ + next).c_str(), &status) != 0) break;
      if (const auto target = read_link(from_ + next)) {
        if (::symlink(target->c_str(), copy_path.c_str()) != 0 && errno != EEXIST)
          return fail_errno("cannot make {}", printable(copy_path));
        if (target->starts_with('/')) reached = "/";
        ahead = formatted("{}/{}", *target, rest);
        ++links;
        continue;
      }
      if (read_link(copy_path)) break;
      if (!S_ISDIR(status.st_mode)) {
        if (!with_content && exists(copy_path)) break;
        // An attribute that cannot be read counts as an empty one.
        NW_TRY(write_file(
            copy_path,
            with_content && S_ISREG(status.st_mode) ? read_file(from_ + next, kMiB).value_or("") : "", 0644));
        break;
      }
      if (::mkdir(copy_path.c_str(), 0755) != 0 && errno != EEXIST)
        return fail_errno("cannot make {}", printable(copy_path));
      reached = next;
      ahead = std::string{rest};
    }
    return Ok{};
  }

  const std::string& from_;
  const std::string& to_;
};

}  // namespace

Result<> capture_root(const std::string& from, const std::string& to,
                      const settings::CollectorSettings& settings) {
  std::vector<Result<std::string>> texts;
  for (const std::string_view path : kProcFiles) texts.push_back(read_file(from + std::string{path}));
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!texts[i] && i < 2) return texts[i].error();
    if (!texts[i]) continue;
    const std::string path = to + std::string{kProcFiles.at(i)};
    make_parents(path, 0755);
    NW_TRY(write_file(path, *texts[i], 0644));
  }
  const Mirror mirror{from, to};
  for (const auto& [directory, files] : kAttributes) {
    for (const std::string_view file : words(files))
      NW_TRY(mirror.copy_matches(formatted("{}/{}", directory, file), true));
  }
  for (const std::string_view pattern : kShapes) NW_TRY(mirror.copy_matches(pattern, false));
  for (const settings::DiskRule& rule : settings.disk_rules) {
    if (rule.devices.starts_with('/')) NW_TRY(mirror.copy_matches(rule.devices, false));
  }
  return Ok{};
}

}  // namespace nodeward::capture
