#include "collectors/scratch_space.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr Duration kPatience = std::chrono::milliseconds{200};

struct Answer {
  int error = ENOENT;
  double free_mb = 0;
};

[[noreturn]] void run_probe(const Sample& sample, int answer_fd) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A probe that hangs must not keep the LIM's pipe open after we have gone.
  ::close(STDOUT_FILENO);
  ::close(STDERR_FILENO);
  Answer answer;
  for (const std::string& directory : sample.settings.scratch_directories) {
    struct statvfs space {};
    answer.error = ::statvfs((sample.root + directory).c_str(), &space) == 0 ? 0 : errno;
    answer.free_mb = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize) / kBytesPerMb;
    if (answer.error != ENOENT) break;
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
  Answer answer;
  const bool answered = ::read(answer_.get(), &answer, sizeof answer) == sizeof answer;
  answer_ = Fd{};
  ::waitpid(probe_, nullptr, 0);
  if (!answered) return std::nullopt;
  if (answer.error == 0) return Reading::of(answer.free_mb);
  sample.warn(formatted("{}: {}", subject(sample), std::strerror(answer.error)));
  return Reading{answer.error != ENOENT, std::nullopt};
}

}  // namespace nodeward::collectors
