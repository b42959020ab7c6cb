// A member's link to its dispatcher, made again whenever it breaks.
#pragma once

#include "agent/batch/net/sockets.hpp"
#include "agent/batch/service/link.hpp"

namespace nodeward::service {

class Uplink {
 public:
  struct Listener {
    std::function<protocol::Hello()> greet;
    std::function<void(protocol::Message)> on_message;
    std::function<void()> on_change;  // called when is_up() may have changed
  };

  Uplink(net::Address address, net::TlsContext tls, Duration timeout, Listener listener);
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;

  // A message is dropped while there is no link. The next Hello tells the dispatcher the whole state again.
  void send(const protocol::Message& message);
  [[nodiscard]] bool is_up() const { return is_welcome_; }
  [[nodiscard]] std::string state() const;

 private:
  void connect();
  void on_socket(Result<Fd> socket);
  void on_message(protocol::Message message);
  void on_closed(const Error& why);

  net::Address address_;
  net::TlsContext tls_;
  Duration timeout_;
  Listener listener_;
  std::optional<Link> link_;
  node::Source retry_;
  node::Source lookup_;
  std::size_t failures_ = 0;
  bool is_welcome_ = false;
  std::string trouble_;
};

}  // namespace nodeward::service
