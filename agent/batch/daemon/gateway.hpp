// Where other nodes' agents reach the dispatcher. A stranger gets a few seconds and a little memory.
#pragma once

#include <map>

#include "agent/batch/daemon/acceptor.hpp"
#include "agent/batch/daemon/head.hpp"
#include "agent/batch/daemon/link.hpp"

namespace nodeward::daemon {

class Gateway {
 public:
  Gateway(Fd listener, wire::TlsContext tls, Duration timeout, Head& head);

 private:
  struct Guest {
    std::string address;
    std::optional<Link> link;
  };

  void admit(Fd socket, const std::string& address);
  void make_room();
  void on_closed(Head::PeerId peer, const Error& why);

  wire::TlsContext tls_;
  Duration timeout_;
  Head& head_;
  std::map<Head::PeerId, Guest> guests_;
  Acceptor acceptor_;
};

}  // namespace nodeward::daemon
