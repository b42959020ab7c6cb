// An owned file descriptor, and whole reads and writes on one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "agent/base/clock.hpp"
#include "agent/base/result.hpp"

namespace nodeward {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read_end;
  Fd write_end;
};

// Both ends close on exec.
Result<Pipe> make_pipe();

// Reads to the end of the file. More than `limit_bytes` is an error (EFBIG).
Result<std::string> read_all(int fd, std::size_t limit_bytes);
Result<> write_all(int fd, std::string_view data);

// Takes the exclusive flock, unless somebody holds it past `deadline`.
bool lock_by(int fd, TimePoint deadline);

// Writes a program's result to stdout.
Result<> print(std::string_view text);
// Writes "PROGRAM: MESSAGE\n" to stderr in one piece, so that ranks sharing a terminal do not interleave.
void complain(std::string_view program, std::string_view message);

}  // namespace nodeward
