#include "collectors/probe_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/processes.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::size_t kStopped = SIZE_MAX;

// The children that had not exited when they were given up. In a daemon, their zombies would pile up.
std::vector<pid_t>& left_behind() {
  static std::vector<pid_t> pids;
  return pids;
}

Duration& cpu_time_of_children() {
  static Duration sum{};
  return sum;
}

// They end with an empty line. Returns none if the parent has closed its end.
std::string await_questions(int socket) {
  // A read that sleeps would also be woken when the parent takes the answers.
  pollfd readable{socket, POLLIN, 0};
  ::poll(&readable, 1, -1);
  std::string lines;
  for (std::array<char, 4096> chunk; !lines.ends_with("\n\n");) {
    const ssize_t count = ::read(socket, chunk.data(), chunk.size());
    if (count <= 0) return "";
    lines.append(chunk.data(), static_cast<std::size_t>(count));
  }
  lines.pop_back();
  return lines;
}

// A child that hangs must hold no pipe, socket or lock of its parent's.
void close_all_but(int kept) {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (stream != kept) ::close(stream);
  }
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const int fd = parse_integer<int>(name).value_or(kept); fd != kept) ::close(fd);
  }
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (stream != kept) ::open("/dev/null", O_RDWR);
  }
}

// SIGTERM and not SIGKILL, so that a probe which runs a program can end that program first.
void exit_with_parent() {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGALRM, SIGCHLD, SIGPIPE})
    static_cast<void>(std::signal(signal, SIG_DFL));
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
}

}  // namespace

Result<std::unique_ptr<ProbeProcess>> ProbeProcess::start(std::string_view questions, const Answer& answer) {
  std::erase_if(left_behind(), [](pid_t pid) { return ::waitpid(pid, nullptr, WNOHANG) != 0; });
  auto process = std::make_unique<ProbeProcess>();
  void* const page =
      ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return fail_errno("cannot map memory");
  process->shared_ = new (page) Shared{};
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot make a socket");
  Fd ours{ends[0]};
  const Fd theirs{ends[1]};
  process->pid_ = ::fork();
  if (process->pid_ < 0) return fail_errno("cannot fork");
  if (process->pid_ == 0) process->serve(theirs.get(), questions, answer);
  process->socket_ = std::move(ours);
  return process;
}

// It writes "POSITION ANSWER" for each answer that is not empty, and an empty line at the end of a pass.
void ProbeProcess::serve(int socket, std::string_view questions, const Answer& answer) {
  exit_with_parent();
  ::prctl(PR_SET_NAME, "nodeward-probe");
  close_all_but(socket);
  std::string later_questions;
  for (bool goes_on = true; goes_on;) {
    for (std::size_t position = 0; !questions.empty() && goes_on; ++position) {
      if (const std::string text = answer(take_until(questions, '\n')); !text.empty())
        static_cast<void>(write_all(socket, formatted("{} {}\n", position, text)));
      std::size_t expected = position;
      goes_on = shared_->position.compare_exchange_strong(expected, position + 1);
    }
    shared_->cpu_nanoseconds = cpu_nanoseconds_of(0).value_or(0);
    goes_on = write_all(socket, "\n") && goes_on;
    if (goes_on) later_questions = await_questions(socket);
    questions = later_questions;
    goes_on &= !questions.empty();
  }
  ::_exit(0);
}

ProbeProcess::~ProbeProcess() {
  if (!has_exited()) left_behind().push_back(pid_);
  if (shared_ != nullptr) ::munmap(shared_, sizeof(Shared));
}

Duration ProbeProcess::cpu_time_of_all() { return cpu_time_of_children(); }

bool ProbeProcess::start_pass(const std::string& questions) {
  await_exit(TimePoint{});
  const std::string message = questions + "\n";
  shared_->position.store(0);
  is_passing_ = ::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT) ==
                std::ssize(message);
  return is_passing_;
}

std::size_t ProbeProcess::stop_after_this_probe() {
  ::shutdown(socket_.get(), SHUT_WR);
  const std::size_t position = shared_->position.exchange(kStopped);
  while (read_some(TimePoint{})) continue;
  return position;
}

void ProbeProcess::ask_to_exit() const {
  if (!has_exited()) ::kill(pid_, SIGTERM);
}

void ProbeProcess::read(TimePoint limit) {
  while (is_passing_ && read_some(limit)) continue;
}

void ProbeProcess::await_exit(TimePoint limit) {
  while (read_some(limit)) continue;
}

std::string ProbeProcess::take_answer(std::size_t position) {
  auto answer = answers_.extract(position);
  return answer ? std::move(answer.mapped()) : "";
}

bool ProbeProcess::read_some(TimePoint limit) {
  pollfd readable{socket_.get(), POLLIN, 0};
  const timespec timeout = to_timespec(std::max(limit - Clock::now(), Duration{}));
  if (has_exited() || ::ppoll(&readable, 1, &timeout, nullptr) != 1) return false;
  std::array<char, 4096> chunk;
  const ssize_t count = ::read(socket_.get(), chunk.data(), chunk.size());
  if (count <= 0) {
    socket_ = Fd{};
    ::waitpid(pid_, nullptr, 0);
    return false;
  }
  unread_.append(chunk.data(), static_cast<std::size_t>(count));
  const std::size_t whole = unread_.rfind('\n') + 1;
  for (std::string_view lines{unread_.data(), whole}; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (line.empty()) is_passing_ = false;
    if (const auto position = parse_integer<std::size_t>(take_until(line, ' '))) answers_[*position] = line;
  }
  unread_.erase(0, whole);
  const Duration used = std::chrono::nanoseconds{shared_->cpu_nanoseconds};
  cpu_time_of_children() += used - std::exchange(counted_cpu_time_, used);
  return true;
}

}  // namespace nodeward::collectors
