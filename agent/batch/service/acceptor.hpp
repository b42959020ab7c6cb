// Hands over each connection that a listening socket gets.
#pragma once

#include "agent/base/fd.hpp"
#include "agent/node/loop.hpp"

namespace nodeward::service {

class Acceptor {
 public:
  Acceptor(Fd listener, std::function<void(Fd socket, const std::string& address)> on_connection);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

 private:
  Fd listener_;
  node::Source watch_;
  node::Source pause_;
};

}  // namespace nodeward::service
