// The output of a blaunch task. It passes through files in the spool, so that it outlasts a broken link or a
// restarted agent. The shepherd copies only as far as the agent allows, so a task that nobody reads waits.
#pragma once

#include <poll.h>

#include <array>

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// The agent's side. `task_count` is the number of the job's tasks on this host, which share one allowance.
Result<> make_task_files(const Spool& spool, const RunKey& key, std::size_t task_count);
// Gives back the space of what has been delivered, and allows more. Then wake the shepherd.
protocol::TaskOutput read_task_files(const Spool& spool, const RunKey& key, const protocol::ReadTask& request,
                                     std::size_t task_count);

// The shepherd's side.
class OutputCopier {
 public:
  Result<> open(const Spool& spool, const RunKey& key, uid_t owner);
  // In the task's process: makes the pipes its stdout and stderr.
  void attach() const;
  void close_write_ends();

  // What to wait for: nothing, for a stream that has used up its allowance.
  [[nodiscard]] pollfd watched(std::size_t stream) const;
  void copy();
  // Whether a pipe holds bytes that have not been copied.
  [[nodiscard]] bool has_backlog() const;

 private:
  struct Stream {
    Pipe pipe;
    Fd file;
    std::uint64_t copied = 0;
    std::uint64_t allowed = 0;
    bool is_blocked = false;  // by a full disk, say
  };

  std::string allowance_path_;
  std::array<Stream, 2> streams_;
};

}  // namespace nodeward::runner
