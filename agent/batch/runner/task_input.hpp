// The stdin of a blaunch task. The agent writes pieces into a FIFO, and the shepherd passes them on. Each
// piece carries its offset, so one that is sent again after a restart of the agent is dropped.
#pragma once

#include <poll.h>

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// The agent's side. Returns how many bytes the FIFO had room for. The end is sent only if all of them fit.
std::size_t give_input(const Spool& spool, const RunKey& key, std::uint64_t offset, std::string_view bytes,
                       bool is_the_end);

// The shepherd's side.
class TaskInput {
 public:
  Result<> open(const Spool& spool, const RunKey& key, uid_t owner);
  // In the task's process: makes the pipe its stdin.
  void attach() const;
  // copy() has work when this is ready.
  [[nodiscard]] pollfd watched() const;
  void copy();

 private:
  Fd pieces_;
  Pipe pipe_;
  std::uint64_t taken_ = 0;
  std::string unwritten_;
};

}  // namespace nodeward::runner
