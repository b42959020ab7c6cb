#include "agent/cores/bind/topology_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/planner/machine_text.hpp"

namespace nodeward::bind {
namespace {

using planner::Machine;

constexpr off_t kLargestCacheBytes = 8 * kMiB;
constexpr Duration kTimeForAnotherRank = std::chrono::seconds{10};

// Anyone can plant a file under our name in the shared directory; it is ours only if nobody else can write
// it.
std::optional<OpenEntry> open_own(const SharedDirectory& directory, const std::string& name, int flags) {
  Result<OpenEntry> entry = directory.open(name, flags);
  const bool is_ours =
      entry && entry->status.st_uid == ::geteuid() && (entry->status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_ours ? std::optional{std::move(*entry)} : std::nullopt;
}

std::optional<Machine> read_cache(std::span<const SharedDirectory> directories, const std::string& name,
                                  std::string_view stamp) {
  for (const SharedDirectory& directory : directories) {
    const std::optional<OpenEntry> file = open_own(directory, name, O_RDONLY);
    if (!file || file->status.st_size > kLargestCacheBytes) continue;
    auto machine = planner::decode_machine(read_entry(*file).value_or(""), stamp);
    if (machine && machine->devices) return machine;
  }
  return std::nullopt;
}

}  // namespace

Result<Machine> this_machine(std::span<const SharedDirectory> directories, std::string_view boot_id,
                             std::string_view launch) {
  // CPU and memory hot-plug change these lists.
  const std::string stamp =
      formatted("{} cpus={} nodes={}", boot_id, read_attribute("/sys/devices/system/cpu/online"),
                read_attribute("/sys/devices/system/node/has_memory"));
  const std::string name = formatted("topology.{}", ::geteuid());
  if (auto machine = read_cache(directories, name, stamp)) return std::move(*machine);

  const std::string turn_name = formatted("{}{}.{}", kDraftPrefix, name, launch);
  const std::optional<OpenEntry> turn =
      launch.empty() ? std::nullopt : open_own(directories.front(), turn_name, O_RDONLY | O_CREAT);
  if (turn) lock_by(turn->file.get(), Clock::now() + kTimeForAnotherRank);
  const std::optional<Machine> cached = turn ? read_cache(directories, name, stamp) : std::nullopt;
  Result<Machine> machine = cached ? *cached : discover_this_machine();
  // A failed write costs the next launch a discovery, no more.
  for (const SharedDirectory& directory : directories) {
    if (cached || !machine || directory.publish(name, encode_machine(*machine, stamp), 0600)) break;
  }
  if (turn) directories.front().remove(turn_name);
  return machine;
}

}  // namespace nodeward::bind
