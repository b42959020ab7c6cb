#include "collectors/accounts/refresh.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::accounts {
namespace {

constexpr int kLongestWaitMs = 1500;
constexpr int kMostRequestsAtOnce = 64;

// Through the directory's descriptor, because a socket's address has room for only 107 bytes.
Result<Fd> socket_at(const std::string& directory, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder{::open(directory.c_str(), O_PATH | O_CLOEXEC)};
  Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  formatted("/proc/self/fd/{}/{}", folder.get(), kRefreshSocket)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_errno("{}/{}", printable(directory), kRefreshSocket);
  return socket;
}

}  // namespace

Result<Fd> listen_for_refreshes(const std::string& directory) {
  NW_TRY(make_directory(directory, 0755));
  const std::string path = formatted("{}/{}", directory, kRefreshSocket);
  ::unlink(path.c_str());
  Fd socket = NW_TRY(socket_at(directory, ::bind));
  ::chmod(path.c_str(), 0666);
  return socket;
}

void answer_refreshes(const Fd& socket, const std::function<void(const std::string& job)>& refresh) {
  for (int count = 0; count < kMostRequestsAtOnce; ++count) {
    std::array<char, 64> job{};
    sockaddr_un sender{};
    socklen_t size = sizeof sender;
    auto* const address = reinterpret_cast<sockaddr*>(&sender);
    const ssize_t length = ::recvfrom(socket.get(), job.data(), job.size(), 0, address, &size);
    if (length < 0) return;
    refresh({job.data(), static_cast<std::size_t>(length)});
    ::sendto(socket.get(), "", 0, MSG_NOSIGNAL, address, size);
  }
}

bool ask_for_refresh(const std::string& directory, std::string_view job) {
  const Result<Fd> socket = socket_at(directory, ::connect);
  if (!socket) return false;
  // The kernel then gives the socket a name, to which the answer can go.
  const sockaddr nameless{.sa_family = AF_UNIX};
  pollfd answer{socket->get(), POLLIN, 0};
  if (::bind(socket->get(), &nameless, sizeof nameless.sa_family) == 0 &&
      ::send(socket->get(), job.data(), job.size(), MSG_NOSIGNAL) >= 0)
    ::poll(&answer, 1, kLongestWaitMs);
  return true;
}

}  // namespace nodeward::accounts
