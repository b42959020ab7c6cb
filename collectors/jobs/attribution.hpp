// From the block layer's events to the device time that each process has caused. Pure.
//
// A request is at the device from its issue to its completion. Each instant is divided equally among the
// requests that are there. Only a request with both ends seen counts, so a lost event spoils nothing else.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <vector>

#include "collectors/diskstats.hpp"

namespace nodeward::jobs {

using collectors::DeviceNumber;

// Who has caused a request.
struct Owner {
  static constexpr pid_t kUnknown = -1;

  pid_t pid = kUnknown;
  bool is_writeback = false;  // a kernel thread is writing what somebody else has left in the page cache
  auto operator<=>(const Owner&) const = default;
};

struct BlockEvent {
  // In the order that they take when their times are equal.
  enum class Kind : std::uint8_t { sync, remap, queue, issue, complete };  // sync: a process calls fsync()

  TimePoint time;
  Kind kind = Kind::queue;
  bool is_write = false;
  bool is_metadata = false;
  bool wants_flush = false;
  pid_t pid = 0;
  std::uint32_t sectors = 0;
  DeviceNumber device;
  DeviceNumber old_device;  // of a remap
  std::uint64_t sector = 0;
  std::uint64_t old_sector = 0;
};

struct NfsEvent {
  // The first three name the file system of the request that their thread is about to begin.
  enum class Kind : std::uint8_t { read, write, metadata, begin, end };

  TimePoint time;
  Kind kind = Kind::begin;
  pid_t pid = 0;
  pid_t thread = 0;
  DeviceNumber device;
  std::uint32_t client = 0;  // the kernel has one for each file system
  std::uint32_t task = 0;
  std::uint32_t bytes = 0;
};

struct Period {
  TimePoint from;
  TimePoint to;
};

struct Trace {
  std::vector<BlockEvent> events;  // in any order
  Period period;                   // in which events were recorded
  std::vector<Period> losses;      // in which some were dropped
  std::vector<NfsEvent> nfs_events;
};

struct Use {
  double seconds = 0;
  double requests = 0;
  double bytes = 0;
  double written_bytes = 0;

  void add(const Use& other, double factor = 1);
};

struct DeviceUse {
  std::map<DeviceNumber, std::map<Owner, Use>> by_disk;
  Duration traced{};  // the period, less its losses
};

enum class TaskKind { process, kernel_thread, journal };

class Attribution {
 public:
  using KindOf = std::function<TaskKind(pid_t)>;

  // `disks` leads from each device whose requests count to the disk that they count for. Requests that are
  // open carry over to the next call, if its period follows without a gap.
  DeviceUse add(Trace trace, const std::map<DeviceNumber, DeviceNumber>& disks, const KindOf& kind_of);

 private:
  using Place = std::pair<DeviceNumber, std::uint64_t>;  // a device and a sector
  struct Pending {
    std::uint32_t sectors = 0;
    Owner owner;
    TimePoint since;
    bool awaits_queue = false;  // a remap made it, and the queue event of the same bio may follow
    bool is_write = false;
  };
  using Table = std::multimap<Place, Pending>;
  struct Span {
    Period period;
    Owner owner;
  };

  void note_bio(const BlockEvent& event, TaskKind task);
  [[nodiscard]] std::optional<Owner> find_cause(const BlockEvent& event, TaskKind task) const;
  void issue(const BlockEvent& event);
  std::optional<Pending> complete(const BlockEvent& event);
  Table::iterator find_bio(const Place& place, std::uint32_t sectors);
  static void divide_time(const std::vector<Span>& spans, std::map<Owner, Use>& uses);

  Table queued_;
  Table issued_;
  std::map<DeviceNumber, BlockEvent> last_syncs_;  // by file system
  std::map<DeviceNumber, Owner> last_flushers_;
  TimePoint known_until_;
};

}  // namespace nodeward::jobs
