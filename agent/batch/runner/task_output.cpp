#include "agent/batch/runner/task_output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::runner {
namespace {

constexpr std::array kStreamSuffixes{".out", ".err"};
constexpr std::size_t kLargestPieceBytes = std::size_t{256} * 1024;

// The offset up to which each stream may be copied, as text of a fixed size.
Result<> allow(const Spool& spool, const RunKey& key, const protocol::ReadTask& delivered,
               std::size_t task_count) {
  const std::size_t window =
      std::clamp<std::size_t>(8 * kMiB / std::max<std::size_t>(task_count, 1), 4096, 2 * kLargestPieceBytes);
  const std::string path = spool.run_path(key, ".room");
  const Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  if (!file) return fail_errno("cannot write {}", path);
  return write_all(file.get(), formatted("{:020} {:020}\n", delivered.output_offset + window,
                                         delivered.errors_offset + window));
}

std::string piece_of(const std::string& path, std::uint64_t offset) {
  const Fd file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  const auto at = static_cast<off_t>(offset);
  if (at > 0) ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, at);
  const off_t waiting = std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END) - at, 0, kLargestPieceBytes);
  std::string piece(static_cast<std::size_t>(waiting), '\0');
  piece.resize(
      static_cast<std::size_t>(std::max<ssize_t>(0, ::pread(file.get(), piece.data(), piece.size(), at))));
  return piece;
}

}  // namespace

Result<> make_task_files(const Spool& spool, const RunKey& key, std::size_t task_count) {
  for (const char* suffix : kStreamSuffixes) NW_TRY(write_file(spool.run_path(key, suffix), "", 0600));
  return allow(spool, key, {}, task_count);
}

protocol::TaskOutput read_task_files(const Spool& spool, const RunKey& key, const protocol::ReadTask& request,
                                     std::size_t task_count) {
  // If this fails, the next read tries again.
  static_cast<void>(allow(spool, key, request, task_count));
  return {piece_of(spool.run_path(key, ".out"), request.output_offset),
          piece_of(spool.run_path(key, ".err"), request.errors_offset)};
}

Result<> OutputCopier::open(const Spool& spool, const RunKey& key, uid_t owner) {
  allowance_path_ = spool.run_path(key, ".room");
  for (std::size_t at = 0; at < streams_.size(); ++at) {
    Stream& stream = streams_.at(at);
    const std::string path = spool.run_path(key, kStreamSuffixes.at(at));
    stream.pipe = NW_TRY(make_pipe());
    stream.file = Fd{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    // Only a pipe's owner can open it again as /dev/stdout.
    if (!stream.file ||
        (owner != ::geteuid() && ::fchown(stream.pipe.write_end.get(), owner, static_cast<gid_t>(-1)) != 0))
      return fail_errno("cannot open {}", path);
  }
  copy();
  return Ok{};
}

void OutputCopier::attach() const {
  if (!streams_[0].file) return;
  ::dup2(streams_[0].pipe.write_end.get(), STDOUT_FILENO);
  ::dup2(streams_[1].pipe.write_end.get(), STDERR_FILENO);
}

void OutputCopier::close_write_ends() {
  for (Stream& stream : streams_) stream.pipe.write_end = {};
}

pollfd OutputCopier::watched(std::size_t stream) const {
  const Stream& its = streams_.at(stream);
  return {its.copied < its.allowed && !its.is_blocked ? its.pipe.read_end.get() : -1, POLLIN, 0};
}

void OutputCopier::copy() {
  if (allowance_path_.empty()) return;
  const std::string text = read_attribute(allowance_path_);
  std::string_view limits = text;
  for (Stream& stream : streams_) {
    stream.allowed = parse_integer<std::uint64_t>(take_word(limits)).value_or(stream.allowed);
    if (!stream.pipe.read_end || stream.copied >= stream.allowed) continue;
    // Bytes that cannot be written stay in the pipe.
    const ssize_t count = ::splice(
        stream.pipe.read_end.get(), nullptr, stream.file.get(), nullptr,
        std::min<std::uint64_t>(stream.allowed - stream.copied, kLargestPieceBytes), SPLICE_F_NONBLOCK);
    stream.is_blocked = count < 0 && errno != EAGAIN;
    if (count > 0) stream.copied += static_cast<std::uint64_t>(count);
    if (count == 0) stream.pipe.read_end = {};
  }
}

bool OutputCopier::has_backlog() const {
  return std::ranges::any_of(streams_, [](const Stream& stream) {
    int bytes = 0;
    return stream.pipe.read_end && ::ioctl(stream.pipe.read_end.get(), FIONREAD, &bytes) == 0 && bytes > 0;
  });
}

}  // namespace nodeward::runner
