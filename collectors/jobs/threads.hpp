// What each thread of a process has done, and what it is doing just now.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "collectors/diskstats.hpp"
#include "collectors/mounts.hpp"
#include "collectors/processes.hpp"

namespace nodeward::jobs {

enum class Activity : std::uint8_t {
  running,  // or ready to
  asleep,
  awaits_child,
  suspended,
  // These are blocked.
  disk,
  nfs,
  memory,
  page,  // of a mapped file, or of swap
  other,
  hidden,  // we may not see on what
  ended
};

struct Thread {
  pid_t id = 0;
  Activity activity = Activity::running;
  bool has_times = false;
  std::uint16_t last_cpu = 0;
  std::uint64_t start_ticks = 0;
  std::uint64_t run_ns = 0;
  std::uint64_t wait_ns = 0;        // for a CPU
  collectors::DeviceNumber device;  // of the file system that blocks it, if that is known
};

// From the kernel functions in which a thread waits, and the mount of the file that it is using. Pure.
Activity activity_of(char state, std::string_view functions, const collectors::Mount* mount);

// Some of these files hang while the process does, so this is for a probe's child. `earlier` is sorted by id,
// and so is the result.
std::vector<Thread> read_threads(const std::string& root, const collectors::ProcessStat& process,
                                 std::span<const Thread> earlier, const collectors::MountTable& mounts);

// For the way back from that child.
std::string encode_threads(std::span<const Thread> threads);
std::vector<Thread> decode_threads(std::string_view text);

}  // namespace nodeward::jobs
