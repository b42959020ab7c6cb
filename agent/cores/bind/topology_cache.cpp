#include "agent/cores/bind/topology_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <span>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/shared_directory.hpp"

namespace nodeward::bind {
namespace {

using planner::Machine;

constexpr std::string_view kHeader = "nodeward-topology 1";
constexpr std::size_t kLargestCacheBytes = 8 * kMiB;
// Only the same user's launches can hold the cache's lock, and only while they discover.
constexpr Duration kDiscoveryPatience = std::chrono::seconds{10};

// The cache is a row of numbers, each list led by its length. One description serves writing and reading.
void describe(auto& io, auto& machine) {
  const auto ids = [&](auto& list) { io.list(list, [&](auto& id) { io.number(id); }); };
  io.list(machine.cpus, [&](auto& cpu) {
    io.number(cpu.id);
    for (auto* position : {&cpu.core, &cpu.l3, &cpu.socket, &cpu.numa}) io.number(*position);
  });
  ids(machine.socket_ids);
  io.list(machine.domains, [&](auto& domain) {
    io.number(domain.id);
    ids(domain.local);
    ids(domain.nearest);
  });
  io.list(machine.nodes, [&](auto& node) {
    io.number(node.id);
    io.number(node.mb);
  });
}

struct NumberWriter {
  std::string text;

  void number(auto value) { text.append(std::to_string(value)).append(" "); }
  void list(const auto& items, const auto& each) {
    number(items.size());
    for (const auto& item : items) each(item);
  }
};

struct NumberReader {
  std::string_view text;
  bool failed = false;

  template <typename T>
  void number(T& value) {
    const auto parsed = parse_integer<T>(take_word(text));
    failed |= !parsed;
    value = parsed.value_or(0);
  }
  void list(auto& items, const auto& each) {
    std::size_t count = 0;
    number(count);
    failed |= count > kMaxIds;
    items.resize(failed ? 0 : count);
    for (auto& item : items) each(item);
  }
};

std::string check_sum(std::string_view body) { return std::to_string(std::hash<std::string_view>{}(body)); }

// Anyone can plant a file under our name in the shared directory; it is ours only if nobody else can write
// it.
Fd open_own(int directory, const std::string& name, int flags) {
  auto entry = open_entry(directory, name, flags);
  const bool is_ours =
      entry && entry->status.st_uid == ::geteuid() && (entry->status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_ours ? std::move(entry->file) : Fd{};
}

std::optional<Machine> read_cache(const Fd& file, std::string_view stamp) {
  return file ? decode_machine(read_all(file.get(), kLargestCacheBytes).value_or(""), stamp) : std::nullopt;
}

}  // namespace

std::string encode_machine(const Machine& machine, std::string_view stamp) {
  NumberWriter writer;
  describe(writer, machine);
  return formatted("{}\n{}\n{}\n{}\n", kHeader, stamp, writer.text, check_sum(writer.text));
}

std::optional<Machine> decode_machine(std::string_view text, std::string_view stamp) {
  if (take_until(text, '\n') != kHeader || take_until(text, '\n') != stamp) return std::nullopt;
  NumberReader reader{take_until(text, '\n')};
  if (take_until(text, '\n') != check_sum(reader.text)) return std::nullopt;
  Machine machine;
  describe(reader, machine);
  return !reader.failed && check_numbering(machine) ? std::optional{std::move(machine)} : std::nullopt;
}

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
