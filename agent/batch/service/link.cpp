#include "agent/batch/service/link.hpp"

#include "agent/batch/protocol/frame.hpp"

namespace nodeward::service {
namespace {

constexpr Duration kTimeToProve = std::chrono::seconds{10};
constexpr Duration kShortestTimeout = std::chrono::milliseconds{300};

}  // namespace

Link::Link(Fd socket, net::TlsSession tls, Duration timeout, Listener listener)
    : timeout_(std::max(timeout, kShortestTimeout)),
      listener_(std::move(listener)),
      channel_(std::move(socket), std::move(tls), protocol::kLargestMessageBytes,
               {[this](std::string_view body) { on_frame(body); },
                [this](const Error& why) { Listener{listener_}.on_closed(refusal_.value_or(why)); },
                [this] { expect_by(Clock::now() + timeout_); }}),
      silence_(
          node::Source::timer([this] { Listener{listener_}.on_closed(fail("the other side is silent")); })),
      heart_(node::Source::timer([this] { beat(); })) {
  expect_by(Clock::now() + std::min(timeout_, kTimeToProve));
  beat();
}

void Link::send(const protocol::Message& message) { channel_.send(protocol::to_frame(message)); }

void Link::refuse(const protocol::Refusal& refusal) {
  refusal_ = Error{refusal.reason};
  send(refusal);
  channel_.finish();
}

void Link::beat() {
  send(protocol::Heartbeat{std::chrono::ceil<std::chrono::milliseconds>(timeout_)});
  heart_.set_delay(timeout_ / 3);
}

void Link::expect_by(TimePoint limit) {
  limit_ = limit;
  silence_.set_time(limit);
}

void Link::on_frame(std::string_view body) {
  // After this daemon has been stalled, the messages in the socket may be out of date. The link is closed,
  // and the next Hello starts afresh.
  if (Clock::now() > limit_) return Listener{listener_}.on_closed(fail("this daemon was stalled"));
  is_proven_ = true;
  Result<protocol::Message> message = protocol::from_frame<protocol::Message>(body);
  if (!message) return refuse({message.error().message, true});
  const auto* const heartbeat = std::get_if<protocol::Heartbeat>(&*message);
  if (heartbeat != nullptr && heartbeat->timeout < timeout_ && heartbeat->timeout >= kShortestTimeout) {
    timeout_ = heartbeat->timeout;
    beat();
  }
  expect_by(Clock::now() + timeout_);
  if (heartbeat == nullptr) Listener{listener_}.on_message(std::move(*message));
}

}  // namespace nodeward::service
