#include "agent/batch/net/sockets.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/handle.hpp"
#include "agent/base/text.hpp"

namespace nodeward::net {
namespace {

// sun_path holds 107 bytes, so a longer path is reached through a descriptor of its directory.
Result<Fd> unix_socket(const std::string& path, int flags, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const bool fits = path.size() < sizeof address.sun_path;
  const Fd directory{fits ? -1 : ::open(directory_name(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!fits && !directory) return fail_errno("{}", printable(path));
  const std::string reach = fits ? path : formatted("/proc/self/fd/{}/{}", directory.get(), base_name(path));
  reach.copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0)};
  if (!socket || attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_errno("{}", printable(path));
  return socket;
}

void enable(int socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket, level, option, &on, sizeof on);
}

Result<Fd> tcp_socket(const Address& address, std::size_t attempt, bool listens) {
  const addrinfo hints{.ai_flags = listens ? AI_PASSIVE : 0, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = ::getaddrinfo(address.host.empty() ? nullptr : address.host.c_str(),
                                   address.port.c_str(), &hints, &found);
  if (status != 0) return fail("{}: {}", printable(address.host), ::gai_strerror(status));
  const Handle<addrinfo, ::freeaddrinfo> owner{found};
  std::vector<const addrinfo*> all;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) all.push_back(each);
  const addrinfo& chosen = *all.at(attempt % std::max<std::size_t>(all.size(), 1));

  Fd socket{::socket(chosen.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  enable(socket.get(), IPPROTO_TCP, TCP_NODELAY);  // accepted sockets inherit it
  if (listens) enable(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  const bool worked =
      listens ? ::bind(socket.get(), chosen.ai_addr, chosen.ai_addrlen) == 0 &&
                    ::listen(socket.get(), SOMAXCONN) == 0
              : ::connect(socket.get(), chosen.ai_addr, chosen.ai_addrlen) == 0 || errno == EINPROGRESS;
  if (!worked) return Error{std::strerror(errno), errno};
  return socket;
}

}  // namespace

Result<Fd> listen_at_path(const std::string& path, mode_t mode) {
  ::unlink(path.c_str());
  Fd socket = NW_TRY(unix_socket(path, SOCK_NONBLOCK, ::bind).within("cannot make the socket"));
  if (::chmod(path.c_str(), mode) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    return fail_errno("cannot listen at {}", printable(path));
  return socket;
}

Result<Fd> connect_to_path(const std::string& path) { return unix_socket(path, 0, ::connect); }

Result<protocol::Account> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return fail_errno("SO_PEERCRED");
  protocol::Account account{.uid = peer.uid, .gid = peer.gid};
  size = 0;  // the first call tells how much room the second needs
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size) == 0) return account;
  account.groups.resize(size / sizeof(gid_t));
  if (errno != ERANGE || ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, account.groups.data(), &size) != 0)
    return fail_errno("SO_PEERGROUPS, which needs Linux 4.13");
  return account;
}

Result<Address> parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos ||
      parse_integer<std::uint16_t>(text.substr(colon + 1)).value_or(0) == 0)
    return fail("expected ADDRESS:PORT with a port from 1 to 65535, not {}", quote(text));
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return Address{std::string{host}, std::string{text.substr(colon + 1)}};
}

Result<Fd> listen_at(const Address& address) {
  return tcp_socket(address, 0, true)
      .within(formatted("cannot listen at {}:{}", printable(address.host), address.port));
}

Result<Fd> start_connecting(const Address& address, std::size_t attempt) {
  return tcp_socket(address, attempt, false);
}

Result<std::pair<Fd, std::string>> accept_from(int listener) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  Fd socket{::accept4(listener, address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  if (!socket) return fail_errno("cannot accept a connection");
  std::array<char, NI_MAXHOST> name{};
  if (storage.ss_family != AF_UNIX)
    ::getnameinfo(address, size, name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return std::pair{std::move(socket), std::string{name.data()}};
}

}  // namespace nodeward::net
