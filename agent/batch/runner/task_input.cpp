#include "agent/batch/runner/task_input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace nodeward::runner {
namespace {

struct PieceHeader {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  // 0: the end of the input
};

// Such a write is whole or fails, even if the writer is killed.
constexpr std::size_t kLargestPiece = PIPE_BUF - sizeof(PieceHeader);

}  // namespace

std::size_t give_input(const Spool& spool, const RunKey& key, std::uint64_t offset, std::string_view bytes,
                       bool is_the_end) {
  if (bytes.empty() && !is_the_end) return 0;
  const Fd fifo{::open(spool.run_path(key, ".feed").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  for (std::size_t given = 0;;) {
    std::string piece{bytes.substr(given, kLargestPiece)};
    PieceHeader header{offset + given, piece.size()};
    const std::array<iovec, 2> parts{{{&header, sizeof header}, {piece.data(), piece.size()}}};
    if ((piece.empty() && !is_the_end) || ::writev(fifo.get(), parts.data(), 2) < 0 || piece.empty())
      return given;
    given += piece.size();
  }
}

Result<> TaskInput::open(const Spool& spool, const RunKey& key, uid_t owner) {
  const std::string path = spool.run_path(key, ".feed");
  ::mkfifo(path.c_str(), 0600);
  pipe_ = NW_TRY(make_pipe());
  pieces_ = Fd{::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  // Only its owner can open the pipe again as /dev/stdin.
  if (!pieces_ || ::fcntl(pipe_.write_end.get(), F_SETFL, O_NONBLOCK) != 0 ||
      (owner != ::geteuid() && ::fchown(pipe_.read_end.get(), owner, static_cast<gid_t>(-1)) != 0))
    return fail_errno("cannot open {}", path);
  return Ok{};
}

void TaskInput::attach() const {
  if (pipe_.read_end) ::dup2(pipe_.read_end.get(), STDIN_FILENO);
}

pollfd TaskInput::watched() const {
  return unwritten_.empty() ? pollfd{pieces_.get(), POLLIN, 0} : pollfd{pipe_.write_end.get(), POLLOUT, 0};
}

void TaskInput::copy() {
  if (PieceHeader header;
      unwritten_.empty() && ::read(pieces_.get(), &header, sizeof header) == sizeof header) {
    std::string piece(std::min<std::size_t>(header.size, kLargestPiece), '\0');
    if (piece.empty() || ::read(pieces_.get(), piece.data(), piece.size()) < 0) pipe_.write_end = Fd{};
    const std::uint64_t repeated = std::min<std::uint64_t>(taken_ - header.offset, piece.size());
    unwritten_ = pipe_.write_end ? piece.substr(repeated) : "";
    taken_ += unwritten_.size();
  }
  const ssize_t written =
      unwritten_.empty() ? 0 : ::write(pipe_.write_end.get(), unwritten_.data(), unwritten_.size());
  unwritten_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
}

}  // namespace nodeward::runner
