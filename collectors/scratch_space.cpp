#include "collectors/scratch_space.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/text.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::collectors {
namespace {

constexpr Duration kPatience = std::chrono::milliseconds{200};

// Crosses a pipe as it lies in memory.
struct ProbeAnswer {
  enum class Kind { space, read_only, not_mounted, error };

  Kind kind = Kind::error;
  int error = ENOENT;
  double free_mb = 0;
};

ProbeAnswer examine_directory(const std::string& root, const std::vector<Mount>& mounts,
                              const std::string& directory) {
  // The empty mount point would show the free space of the file system above it.
  if (missing_mount_point(root, mounts, directory)) return {ProbeAnswer::Kind::not_mounted};
  const std::string path = root + directory;
  // An XFS that has shut itself down fails stat(), but not statvfs().
  struct stat status {};
  struct statvfs space {};
  if (::stat(path.c_str(), &status) != 0 || ::statvfs(path.c_str(), &space) != 0) return {.error = errno};
  if ((space.f_flag & ST_RDONLY) != 0 ||
      mount_holding(root, mounts, directory).value_or(Mount{}).is_read_only())
    return {ProbeAnswer::Kind::read_only};
  const bool has_no_inodes = space.f_files > 0 && space.f_favail == 0;
  const double bytes = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize);
  return {.kind = ProbeAnswer::Kind::space, .free_mb = has_no_inodes ? 0 : bytes / kBytesPerMb};
}

[[noreturn]] void run_probe(const Sample& sample, int answer_fd) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A probe that hangs must not keep the LIM's pipe open after we have gone.
  ::close(STDOUT_FILENO);
  ::close(STDERR_FILENO);
  const std::vector<Mount> mounts = read_mounts(sample.root);
  ProbeAnswer answer;
  for (const std::string& directory : sample.settings.scratch_directories) {
    answer = examine_directory(sample.root, mounts, directory);
    if (answer.kind != ProbeAnswer::Kind::error || answer.error != ENOENT) break;
  }
  ::_exit(::write(answer_fd, &answer, sizeof answer) == sizeof answer ? 0 : 1);
}

std::string subject(const Sample& sample) {
  return "scratchfree: " + printable(join(sample.settings.scratch_directories, " or "));
}

}  // namespace

ScratchSpace::~ScratchSpace() {
  if (answer_) ::kill(probe_, SIGKILL);
}

void ScratchSpace::collect(const Sample& sample) {
  // A mount that is slow but alive is reported one sample late.
  const std::optional<Reading> late = finish_probe(Duration::zero(), sample);
  std::optional<Reading> prompt;
  if (!answer_) {
    start_probe(sample);
    prompt = finish_probe(kPatience, sample);
  }
  reading_ = prompt.value_or(late.value_or(Reading::of(std::nullopt)));
  if (!prompt && !late) sample.warn(subject(sample) + " does not answer");
}

void ScratchSpace::start_probe(const Sample& sample) {
  auto pipe = make_pipe();
  probe_ = pipe ? ::fork() : -1;
  if (probe_ == 0) run_probe(sample, pipe->write_end.get());
  if (probe_ > 0) answer_ = std::move(pipe->read_end);
}

std::optional<Reading> ScratchSpace::finish_probe(Duration patience, const Sample& sample) {
  pollfd ready{answer_.get(), POLLIN, 0};
  const timespec timeout = to_timespec(patience);
  if (!answer_ || ::ppoll(&ready, 1, &timeout, nullptr) != 1) return std::nullopt;
  ProbeAnswer answer;
  const bool answered = ::read(answer_.get(), &answer, sizeof answer) == sizeof answer;
  answer_ = Fd{};
  ::waitpid(probe_, nullptr, 0);
  if (!answered) return std::nullopt;
  if (answer.kind == ProbeAnswer::Kind::space) return Reading::of(answer.free_mb);
  if (answer.kind == ProbeAnswer::Kind::read_only) {
    sample.warn(subject(sample) + " is read-only");
    return Reading::of(0);
  }
  if (answer.kind == ProbeAnswer::Kind::not_mounted) {
    sample.warn(subject(sample) + " is not mounted, though /etc/fstab has its file system");
    return Reading::of(std::nullopt);
  }
  sample.warn(formatted("{}: {}", subject(sample), std::strerror(answer.error)));
  return Reading{answer.error != ENOENT, std::nullopt};
}

}  // namespace nodeward::collectors
