#include "agent/batch/runner/fork_server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/child.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/runner/shepherd.hpp"

namespace nodeward::runner {
namespace {

// A run's name together with its FIFO. The FIFO has a reader even while it is being sent. So a restarted
// daemon can never mistake the run for one that was not started.
class FdMessage {
 public:
  FdMessage() {
    header_.msg_iov = &text_;
    header_.msg_iovlen = 1;
    header_.msg_control = rights_.data();
    header_.msg_controllen = rights_.size();
  }
  FdMessage(const FdMessage&) = delete;
  FdMessage& operator=(const FdMessage&) = delete;

  bool send(int socket, const std::string& name, int fd) {
    text_.iov_len = name.copy(name_.data(), name_.size());
    cmsghdr* const part = CMSG_FIRSTHDR(&header_);
    *part = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(part), &fd, sizeof fd);
    return ::sendmsg(socket, &header_, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
  }

  std::optional<std::pair<std::string, Fd>> receive(int socket) {
    const ssize_t size = ::recvmsg(socket, &header_, MSG_CMSG_CLOEXEC);
    if (size <= 0) return std::nullopt;
    int fd = -1;
    if (const cmsghdr* const part = CMSG_FIRSTHDR(&header_)) std::memcpy(&fd, CMSG_DATA(part), sizeof fd);
    return std::pair{std::string{name_.data(), static_cast<std::size_t>(size)}, Fd{fd}};
  }

 private:
  std::array<char, 128> name_{};
  iovec text_{name_.data(), name_.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights_{};
  msghdr header_{};
};

}  // namespace

int run_fork_server(const std::string& spool_directory) {
  const Spool spool{spool_directory};
  ::prctl(PR_SET_NAME, "shepherd");
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGPIPE}) static_cast<void>(std::signal(signal, SIG_IGN));
  // Whatever the daemon itself inherited must not reach a job.
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const int fd = parse_integer<int>(name).value_or(0); fd > STDERR_FILENO) ::close(fd);
  }
  while (auto message = FdMessage{}.receive(STDIN_FILENO)) {
    const auto key = RunKey::parse(message->first);
    if (!key || !message->second || ::fork() != 0) continue;
    ::dup2(STDOUT_FILENO, STDIN_FILENO);
    shepherd(spool, *key, std::move(message->second));
    ::_exit(0);
  }
  return 0;
}

Result<ForkServer> ForkServer::start(const Spool& spool, rlim_t descriptor_limit) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot make a socket");
  ForkServer fork_server;
  fork_server.socket_ = Fd{ends[0]};
  const Fd far_end{ends[1]};
  const Fd nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  const ChildSpec spec{.argv = {std::string{kForkServerName}, spool.directory()},
                       .environment = Environment::of_this_process(),
                       .program = find_own_file(kForkServerName).value_or("/proc/self/exe"),
                       .streams = {far_end.get(), nothing.get(), nothing.get()},
                       .directory = "/",
                       .group = ChildSpec::Group::own_session,
                       .descriptor_limit = descriptor_limit,
                       .waits_for_exec = false};
  fork_server.pid_ = NW_TRY(start_child(spec).within("cannot start the fork server"));
  return fork_server;
}

Result<Fd> ForkServer::spawn(const Spool& spool, const RunKey& key) const {
  // Open for writing too, so that the shepherd never reads an end of file while the daemon is away.
  const Fd reading_end{::open(spool.run_path(key, ".ctl").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (!reading_end) return fail_errno("cannot start a shepherd");
  Fd writing_end = NW_TRY(reach_shepherd(spool, key));
  if (!FdMessage{}.send(socket_.get(), key.name(), reading_end.get()))
    return fail_errno("cannot start a shepherd");
  return writing_end;
}

Result<Fd> reach_shepherd(const Spool& spool, const RunKey& key) {
  const std::string path = spool.run_path(key, ".ctl");
  Fd fifo{::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  struct stat status {};
  if (!fifo || ::fstat(fifo.get(), &status) != 0) return fail_errno("{}", path);
  if (!S_ISFIFO(status.st_mode)) return Error{formatted("{} is not a FIFO", path), ENOENT};
  return fifo;
}

}  // namespace nodeward::runner
