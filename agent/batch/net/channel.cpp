#include "agent/batch/net/channel.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "agent/batch/protocol/frame.hpp"

namespace nodeward::net {
namespace {

constexpr std::size_t kMaxUnsentBytes = 4 * protocol::kLargestMessageBytes;

Result<Transfer> plain_outcome(ssize_t count, bool is_write) {
  if (count > 0) return Transfer{static_cast<std::size_t>(count)};
  if (count == 0) return fail("the connection was closed");
  if (errno == EAGAIN || errno == EINTR) return Transfer{.wants_write = is_write};
  return Error{std::strerror(errno), errno};
}

}  // namespace

Channel::Channel(Fd socket, std::optional<TlsSession> tls, std::size_t largest_body_bytes, Listener listener)
    : socket_(std::move(socket)),
      tls_(std::move(tls)),
      largest_body_bytes_(largest_body_bytes),
      listener_(std::move(listener)),
      source_(node::Source::watch(socket_.get(), EPOLLIN, [this] { on_ready(); })) {}

void Channel::send(std::string frame) {
  if (is_finishing_ || failure_) return;
  unsent_bytes_ += frame.size();
  output_.push_back(std::move(frame));
  const Result<> flushed = unsent_bytes_ > kMaxUnsentBytes ? fail("the other side does not read") : flush();
  if (!flushed) {
    failure_ = flushed.error();
    ::shutdown(socket_.get(), SHUT_RDWR);  // so that the loop calls back
  }
  choose_events();
}

void Channel::finish() {
  is_finishing_ = true;
  input_ = std::string{};
  choose_events();
}

void Channel::choose_events() {
  if (is_closed_) return;
  const std::uint32_t reading = is_finishing_ ? 0U : std::uint32_t{EPOLLIN};
  source_.set_events(reading | (wants_write_ || is_finishing_ ? std::uint32_t{EPOLLOUT} : 0U));
}

Result<> Channel::flush() {
  wants_write_ = false;
  while (!output_.empty()) {
    const std::string_view rest = std::string_view{output_.front()}.substr(sent_of_first_);
    const Transfer progress =
        NW_TRY(tls_ ? tls_->write(rest)
                    : plain_outcome(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL), true));
    wants_write_ = progress.wants_write;
    if (progress.bytes == 0) break;
    unsent_bytes_ -= progress.bytes;
    sent_of_first_ = progress.bytes == rest.size() ? 0 : sent_of_first_ + progress.bytes;
    if (sent_of_first_ == 0) output_.pop_front();
  }
  return Ok{};
}

// Reads once for each turn of the loop, so that a flood cannot starve other connections. The buffer holds a
// whole TLS record, so no data stays inside OpenSSL, where epoll could not see it.
Result<> Channel::fill() {
  std::array<char, 65536> buffer;
  const Transfer progress =
      NW_TRY(tls_ ? tls_->read(buffer)
                  : plain_outcome(::recv(socket_.get(), buffer.data(), buffer.size(), 0), false));
  input_.append(buffer.data(), progress.bytes);
  // If this read has completed the handshake, the frames that were waiting can now be sent.
  if (tls_) NW_TRY(flush());
  wants_write_ |= progress.wants_write;
  return Ok{};
}

void Channel::on_ready() {
  const std::shared_ptr<bool> is_alive = is_alive_;
  const Listener listener = listener_;
  const auto close = [&](const Error& why) {
    is_closed_ = true;
    source_ = {};
    listener.on_closed(why);
  };
  if (failure_) return close(Error{*failure_});
  if (const Result<> flushed = flush(); !flushed) return close(flushed.error());
  if (is_finishing_) return output_.empty() ? close(fail("finished")) : void();
  if (const Result<> filled = fill(); !filled) return close(filled.error());
  choose_events();

  while (input_.size() >= protocol::kLengthBytes) {
    const std::size_t size = protocol::body_size(input_);
    if (size > largest_body_bytes_) {
      return close({formatted("a message of {} KiB is past the limit of {} KiB", size / 1024,
                              largest_body_bytes_ / 1024),
                    EMSGSIZE});
    }
    if (input_.size() < protocol::kLengthBytes + size) break;
    const std::string frame = std::exchange(input_, input_.substr(protocol::kLengthBytes + size));
    listener.on_frame(std::string_view{frame}.substr(protocol::kLengthBytes, size));
    if (!*is_alive) return;
  }
  if (!input_.empty() && listener.on_part) listener.on_part();
}

}  // namespace nodeward::net
