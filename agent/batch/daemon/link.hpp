// Messages between two daemons, in TLS. Both send heartbeats, and either gives up on the other's silence.
#pragma once

#include "agent/batch/net/channel.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::daemon {

class Link {
 public:
  // Either may destroy the link.
  struct Listener {
    std::function<void(wire::Message)> on_message;
    std::function<void(const Error& why)> on_closed;
  };

  // The shorter of the two ends' timeouts holds for both.
  Link(Fd socket, wire::TlsSession tls, Duration timeout, Listener listener);

  void send(const wire::Message& message);
  // Says why, and closes.
  void refuse(const wire::Refusal& refusal);
  // Whether the other side has shown that it holds the key.
  [[nodiscard]] bool is_proven() const { return is_proven_; }

 private:
  void on_frame(std::string_view body);
  void beat();
  void expect_by(TimePoint limit);

  Duration timeout_;
  Listener listener_;
  wire::Channel channel_;
  wire::Source silence_;
  wire::Source heart_;
  TimePoint limit_;
  bool is_proven_ = false;
  std::optional<Error> refusal_;
};

}  // namespace nodeward::daemon
