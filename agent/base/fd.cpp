#include "agent/base/fd.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace nodeward {

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd old{std::exchange(fd_, std::exchange(other.fd_, -1))};
  return *this;
}

Fd::~Fd() {
  // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misreads std::variant
  if (fd_ >= 0) ::close(fd_);
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  return Pipe{Fd{ends[0]}, Fd{ends[1]}};
}

Result<std::string> read_all(int fd, std::size_t limit_bytes) {
  std::string data;
  std::array<char, 4096> chunk;
  while (true) {
    const ssize_t count = ::read(fd, chunk.data(), chunk.size());
    if (count == 0) return data;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_errno("cannot read");
    data.append(chunk.data(), static_cast<std::size_t>(count));
    if (data.size() > limit_bytes) {
      return Error{formatted("larger than the limit of {} KiB", limit_bytes / 1024), EFBIG};
    }
  }
}

Result<> write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_errno("cannot write");
    data.remove_prefix(static_cast<std::size_t>(count));
  }
  return Ok{};
}

bool lock_by(int fd, TimePoint deadline) {
  using namespace std::chrono_literals;
  // It polls, because only a signal can time out a blocking flock, and the signals may belong to a task.
  // Hundreds that poll fast would take the CPU from the holder, so the pause grows with the wait.
  const TimePoint start = Clock::now();
  for (Duration pause = 50us; ::flock(fd, LOCK_EX | LOCK_NB) != 0;
       pause = std::min<Duration>(2 * pause, 10ms + (Clock::now() - start) / 32)) {
    if (errno != EWOULDBLOCK || Clock::now() >= deadline) return false;
    const timespec interval = to_timespec(pause);
    ::nanosleep(&interval, nullptr);
  }
  return true;
}

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text).within("standard output"); }

void complain(std::string_view program, std::string_view message) {
  // With stderr gone there is nobody left to tell.
  static_cast<void>(write_all(STDERR_FILENO, formatted("{}: {}\n", program, message)));
}

}  // namespace nodeward
