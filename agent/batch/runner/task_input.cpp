#include "agent/batch/runner/task_input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace nodeward::runner {

std::size_t give_input(const Spool& spool, const RunKey& key, std::string_view bytes) {
  const Fd fifo{::open(spool.run_path(key, ".in").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  return static_cast<std::size_t>(std::max<ssize_t>(0, ::write(fifo.get(), bytes.data(), bytes.size())));
}

Result<> TaskInput::open(const Spool& spool, const RunKey& key, uid_t owner) {
  const std::string path = spool.run_path(key, ".in");
  ::mkfifo(path.c_str(), 0600);
  holder_ = Fd{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  if (holder_) read_end_ = Fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  // Only its owner can open it again as /dev/stdin.
  if (!read_end_ || (owner != ::geteuid() && ::fchown(read_end_.get(), owner, static_cast<gid_t>(-1)) != 0))
    return fail_errno("cannot open {}", path);
  return Ok{};
}

void TaskInput::attach() const {
  if (read_end_) ::dup2(read_end_.get(), STDIN_FILENO);
}

}  // namespace nodeward::runner
