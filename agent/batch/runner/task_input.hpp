// The stdin of a blaunch task: a FIFO that the agent writes. The shepherd holds it open until it is told of
// the end, so the task sees no end of file while the agent is away.
#pragma once

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

// The agent's side. Returns how many bytes the FIFO had room for.
std::size_t give_input(const Spool& spool, const RunKey& key, std::string_view bytes);

// The shepherd's side.
class TaskInput {
 public:
  Result<> open(const Spool& spool, const RunKey& key, uid_t owner);
  // In the task's process: makes the FIFO its stdin.
  void attach() const;
  void end() { holder_ = {}; }

 private:
  Fd holder_;
  Fd read_end_;
};

}  // namespace nodeward::runner
