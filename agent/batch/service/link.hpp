// Messages between two daemons, in TLS. Both send heartbeats, and either gives up on the other's silence.
#pragma once

#include "agent/batch/net/channel.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::service {

class Link {
 public:
  // Either callback may destroy the link.
  struct Listener {
    std::function<void(protocol::Message)> on_message;
    std::function<void(const Error& why)> on_closed;
  };

  // The shorter of the two ends' timeouts holds for both.
  Link(Fd socket, net::TlsSession tls, Duration timeout, Listener listener);

  void send(const protocol::Message& message);
  // Says why, and closes.
  void refuse(const protocol::Refusal& refusal);
  [[nodiscard]] std::size_t unsent_bytes() const { return channel_.unsent_bytes(); }
  // Whether the other side has shown that it holds the key.
  [[nodiscard]] bool is_proven() const { return is_proven_; }

 private:
  void on_frame(std::string_view body);
  void beat();
  void expect_by(TimePoint limit);

  Duration timeout_;
  Listener listener_;
  net::Channel channel_;
  node::Source silence_;
  node::Source heart_;
  TimePoint limit_;
  bool is_proven_ = false;
  std::optional<Error> refusal_;
};

}  // namespace nodeward::service
