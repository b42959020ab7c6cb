#include "agent/cores/bind/shared_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

namespace nodeward::bind {

Result<OpenEntry> open_entry(int directory, const std::string& name, int flags) {
  OpenEntry entry{Fd{::openat(directory, name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                              S_IRUSR | S_IWUSR)}};
  if (!entry.file || ::fstat(entry.file.get(), &entry.status) != 0) return fail_errno("cannot open an entry");
  if (!S_ISREG(entry.status.st_mode) || entry.status.st_nlink != 1)
    return fail("an entry is not a plain file");
  return entry;
}

bool lock_by(int fd, TimePoint deadline) {
  using namespace std::chrono_literals;
  // It polls, because only a signal can time out a blocking flock, and the signals belong to the task.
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

}  // namespace nodeward::bind
