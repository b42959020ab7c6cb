// Reads processes' files in a child process, because those of a process that is stuck in the kernel may hang
// their reader. A fork costs as much as reading dozens of processes, so the child stays until it is
// dismissed.
#pragma once

#include "collectors/jobs/threads.hpp"
#include "collectors/prober.hpp"

namespace nodeward::jobs {

// After this long, a read of one of a process's small files counts as stuck.
inline constexpr Duration kSlowRead = std::chrono::milliseconds{250};

// From /proc/PID/io, which names no device.
struct ProcessCounts {
  double read_bytes = 0;
  double written_bytes = 0;  // left in the page cache, or written directly
  double calls = 0;
  double bytes_in_calls = 0;  // asynchronous I/O and mapped files are not among them

  void add(const ProcessCounts& other, double factor);
};

class ProcessReader {
 public:
  enum class Threads : char { never = 'n', if_new = 'i', always = 'a' };

  struct Request {
    pid_t pid = 0;
    // Its start, if its user and its cgroups are known. With any other start, it is new.
    std::optional<std::uint64_t> start_ticks;
    Threads threads = Threads::never;
    std::span<const Thread> earlier_threads;
  };

  struct Reading {
    enum class Status { read, gone, stuck, failed };

    Status status = Status::failed;
    collectors::ProcessStat stat;
    std::optional<ProcessCounts> counts;
    std::optional<uid_t> user;  // this and the cgroups only if it is new
    std::string cgroups;
    std::vector<Thread> threads;
  };

  // The child has a copy of `mounts`, so dismiss it when they change.
  ProcessReader(std::string root, const collectors::MountTable& mounts)
      : root_(std::move(root)), mounts_(mounts) {}

  std::vector<Reading> read(std::span<const Request> requests);
  void dismiss() { prober_.reset(); }

 private:
  [[nodiscard]] std::string answer(std::string_view question) const;

  std::string root_;
  const collectors::MountTable& mounts_;
  std::optional<collectors::Prober> prober_;
};

}  // namespace nodeward::jobs
