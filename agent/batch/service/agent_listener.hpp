// The port on which other nodes' agents reach the dispatcher. Until a peer has shown that it holds the key,
// it gets only a few seconds and a little memory.
#pragma once

#include <map>

#include "agent/batch/service/acceptor.hpp"
#include "agent/batch/service/dispatcher_service.hpp"
#include "agent/batch/service/link.hpp"

namespace nodeward::service {

class AgentListener {
 public:
  AgentListener(Fd listener, net::TlsContext tls, Duration timeout, DispatcherService& service);

 private:
  struct Connection {
    std::string address;
    std::optional<Link> link;
  };

  void admit(Fd socket, const std::string& address);
  void make_room();
  void on_closed(PeerId peer, const Error& why);

  net::TlsContext tls_;
  Duration timeout_;
  DispatcherService& dispatcher_;
  std::map<PeerId, Connection> connections_;
  Acceptor acceptor_;
};

}  // namespace nodeward::service
