#include "agent/cores/bind/topology_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <span>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/shared_directory.hpp"
#include "agent/cores/planner/machine_text.hpp"

namespace nodeward::bind {
namespace {

using planner::Machine;

constexpr std::size_t kLargestCacheBytes = 8 * kMiB;
// Only the same user's launches can hold the cache's lock, and only while they discover.
constexpr Duration kDiscoveryPatience = std::chrono::seconds{10};

// Anyone can plant a file under our name in the shared directory; it is ours only if nobody else can write
// it.
Fd open_own(int directory, const std::string& name, int flags) {
  auto entry = open_entry(directory, name, flags);
  const bool is_ours =
      entry && entry->status.st_uid == ::geteuid() && (entry->status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_ours ? std::move(entry->file) : Fd{};
}

std::optional<Machine> read_cache(const Fd& file, std::string_view stamp) {
  if (!file) return std::nullopt;
  auto machine = planner::decode_machine(read_all(file.get(), kLargestCacheBytes).value_or(""), stamp);
  if (machine && !machine->devices) machine.reset();  // release 0.1.0 wrote it
  return machine;
}

}  // namespace

Result<Machine> this_machine(int directory, std::string_view boot_id) {
  // CPU and memory hot-plug change these lists.
  const std::string stamp =
      formatted("{} cpus={} nodes={}", boot_id, read_attribute("/sys/devices/system/cpu/online"),
                read_attribute("/sys/devices/system/node/has_memory"));
  const std::string name = formatted("topology.{}", ::geteuid());
  if (auto machine = read_cache(open_own(directory, name, O_RDONLY), stamp)) return std::move(*machine);

  // When many ranks start on a cold cache, one discovers and the others wait for it.
  const Fd file = open_own(directory, name, O_RDWR | O_CREAT);
  const bool locked = file && lock_by(file.get(), Clock::now() + kDiscoveryPatience);
  if (auto machine = read_cache(file, stamp)) return std::move(*machine);
  Machine machine = NW_TRY(discover_this_machine());
  if (locked && ::ftruncate(file.get(), 0) == 0 && ::lseek(file.get(), 0, SEEK_SET) == 0) {
    // A failed write costs the next launch a discovery, no more: the check sum shows a cut file.
    static_cast<void>(write_all(file.get(), encode_machine(machine, stamp)));
  }
  return machine;
}

}  // namespace nodeward::bind
