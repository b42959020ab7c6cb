// Frames over a socket, plain or in TLS, without ever blocking. Either callback may destroy the channel.
#pragma once

#include <deque>
#include <optional>

#include "agent/base/fd.hpp"
#include "agent/batch/net/tls.hpp"
#include "agent/node/loop.hpp"

namespace nodeward::net {

class Channel {
 public:
  struct Listener {
    std::function<void(std::string_view body)> on_frame;
    // Called once, and never from within send(). The code is EMSGSIZE for a frame past the limit.
    std::function<void(const Error& why)> on_closed;
    // Called, if set, when a read has left part of a frame waiting.
    std::function<void()> on_part;
  };

  Channel(Fd socket, std::optional<TlsSession> tls, std::size_t largest_body_bytes, Listener listener);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { *is_alive_ = false; }

  void send(std::string frame);
  // Reads no more, and closes once all has been sent.
  void finish();
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_bytes_; }
  [[nodiscard]] std::size_t buffered_bytes() const { return input_.size() + unsent_bytes_; }

 private:
  void on_ready();
  Result<> flush();
  Result<> fill();
  void choose_events();

  Fd socket_;
  std::optional<TlsSession> tls_;
  std::size_t largest_body_bytes_;
  Listener listener_;
  node::Source source_;
  std::string input_;
  std::deque<std::string> output_;
  std::size_t sent_of_first_ = 0;
  std::size_t unsent_bytes_ = 0;
  bool wants_write_ = false;
  bool is_finishing_ = false;
  bool is_closed_ = false;
  std::optional<Error> failure_;
  std::shared_ptr<bool> is_alive_ = std::make_shared<bool>(true);
};

}  // namespace nodeward::net
