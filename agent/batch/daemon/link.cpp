#include "agent/batch/daemon/link.hpp"

#include "agent/batch/daemon/log.hpp"
#include "agent/batch/protocol/frame.hpp"

namespace nodeward::daemon {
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
          net::Source::timer([this] { Listener{listener_}.on_closed(fail("the other side is silent")); })),
      heart_(net::Source::timer([this] { beat(); })) {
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
  auto decoded = protocol::from_frame<protocol::Message>(body);
  if (!decoded) return refuse({decoded.error().message, true});
  protocol::Message& message = decoded->value;
  const auto* const heartbeat = std::get_if<protocol::Heartbeat>(&message);
  if (heartbeat != nullptr && heartbeat->timeout < timeout_ && heartbeat->timeout >= kShortestTimeout) {
    timeout_ = heartbeat->timeout;
    beat();
  }
  expect_by(Clock::now() + timeout_);
  if (heartbeat == nullptr) deliver(std::move(message), decoded->unknown);
}

// A later release checks our features before it sends. If something unknown comes all the same, the link
// stays up, and whoever waits for a reply gets a refusal.
void Link::deliver(protocol::Message message, protocol::Unknown unknown) {
  using protocol::Unknown;
  const protocol::Refusal refusal{
      "A nodewardd on the way is of an older release, and does not support this; upgrade it"};
  // A task comes with a whole Start, whose new fields the dispatcher has checked against our features.
  if (const auto* question = std::get_if<protocol::Question>(&message);
      question != nullptr &&
      (unknown == Unknown::kind || (unknown == Unknown::field_in_use && !question->task)))
    return send(protocol::Answer{question->ticket, refusal});
  if (unknown == Unknown::kind) {
    auto* const answer = std::get_if<protocol::Answer>(&message);
    if (answer == nullptr)
      return log_rarely("skipped a message that only a later release knows; upgrade this node");
    answer->reply = refusal;
  }
  Listener{listener_}.on_message(std::move(message));
}

}  // namespace nodeward::daemon
