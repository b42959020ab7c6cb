// Hands over each connection that a listening socket gets.
#pragma once

#include "agent/base/fd.hpp"
#include "agent/batch/net/loop.hpp"

namespace nodeward::daemon {

class Acceptor {
 public:
  Acceptor(Fd listener, std::function<void(Fd socket, const std::string& address)> on_connection);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

 private:
  Fd listener_;
  net::Source watch_;
  net::Source pause_;
};

}  // namespace nodeward::daemon
