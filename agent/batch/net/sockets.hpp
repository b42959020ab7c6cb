// Making sockets, and asking the kernel who is at the other end.
#pragma once

#include "agent/base/fd.hpp"
#include "agent/batch/protocol/job.hpp"

namespace nodeward::net {

// Both take a path of any length. The listener replaces an old socket, and never blocks.
Result<Fd> listen_at_path(const std::string& path, mode_t mode);
Result<Fd> connect_to_path(const std::string& path);

// The account at the other end of a unix socket, without its name.
Result<protocol::Account> peer_of(int socket);

struct Address {
  std::string host;  // empty: every address of this machine
  std::string port;
};
// "HOST:PORT", "[IPV6]:PORT" or ":PORT".
Result<Address> parse_address(std::string_view text);

// Neither socket blocks, but both functions wait for the name service. Of a name's several addresses, each
// `attempt` takes the next.
Result<Fd> listen_at(const Address& address);
Result<Fd> start_connecting(const Address& address, std::size_t attempt);
// A connection that never blocks, and where it came from. Fails with EAGAIN if none waits.
Result<std::pair<Fd, std::string>> accept_from(int listener);

}  // namespace nodeward::net
