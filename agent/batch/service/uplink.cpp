#include "agent/batch/service/uplink.hpp"

#include "agent/base/random_number.hpp"
#include "agent/node/log.hpp"

namespace nodeward::service {
namespace {

constexpr std::size_t kMaxUnsentQuestionBytes = std::size_t{64} << 20;
constexpr std::size_t kShortQuestionBytes = std::size_t{64} << 10;

}  // namespace

Uplink::Uplink(net::Address address, net::TlsContext tls, Duration timeout, Listener listener)
    : address_(std::move(address)),
      tls_(std::move(tls)),
      timeout_(timeout),
      listener_(std::move(listener)),
      retry_(node::Source::timer([this] { connect(); })) {
  retry_.trigger();
}

void Uplink::connect() {
  const auto socket = std::make_shared<Result<Fd>>(Fd{});
  Result<node::Source> lookup =
      node::Source::background([socket, address = address_,
                                attempt = failures_] { *socket = net::start_connecting(address, attempt); },
                               [this, socket] { on_socket(std::move(*socket)); });
  if (!lookup) return on_closed(lookup.error());
  lookup_ = std::move(*lookup);
}

void Uplink::on_socket(Result<Fd> socket) {
  lookup_ = {};
  if (!socket) return on_closed(socket.error());
  Result<net::TlsSession> session = tls_.start(socket->get(), false);
  if (!session) return on_closed(session.error());
  link_.emplace(std::move(*socket), std::move(*session), timeout_,
                Link::Listener{[this](protocol::Message message) { on_message(std::move(message)); },
                               [this](const Error& why) { on_closed(why); }});
  link_->send(listener_.greet());
}

void Uplink::send(const protocol::Message& message) {
  // Commands that hang up at once could otherwise fill the link's buffer until it breaks.
  if (const auto* question = std::get_if<protocol::Question>(&message);
      question != nullptr && link_ && link_->unsent_bytes() > kMaxUnsentQuestionBytes &&
      protocol::encode(*question).size() > kShortQuestionBytes)
    return listener_.on_message(protocol::Answer{
        question->ticket,
        protocol::Refusal{"This node's link to the dispatcher is busy with large requests", true}});
  if (link_) link_->send(message);
}

std::string Uplink::state() const {
  const std::string where = formatted("the dispatcher at {}:{}", address_.host, address_.port);
  return is_welcome_ ? "joined " + where
                     : formatted("cannot reach {}: {}", where, trouble_.empty() ? "no answer yet" : trouble_);
}

void Uplink::on_message(protocol::Message message) {
  if (const auto* refusal = std::get_if<protocol::Refusal>(&message)) {
    on_closed(fail("it refuses: {}", refusal->reason));
    if (!refusal->may_pass) node::stop_loop(1);
    return;
  }
  if (std::holds_alternative<protocol::Welcome>(message) && !is_welcome_) {
    is_welcome_ = true;
    failures_ = 0;
    trouble_.clear();
    node::log_notice(state());
    listener_.on_change();
  }
  listener_.on_message(std::move(message));
}

void Uplink::on_closed(const Error& why) {
  const bool is_news = std::exchange(trouble_, why.message) != why.message;
  link_.reset();
  is_welcome_ = false;
  if (is_news) node::log_warning(state());
  listener_.on_change();
  // The delay is random, so that the agents do not all reach a restarted dispatcher at once.
  const std::uint64_t longest_ms = std::uint64_t{100} << std::min<std::size_t>(failures_++, 5);
  retry_.set_delay(std::chrono::milliseconds{longest_ms / 2 + random_number() % (longest_ms / 2)});
}

}  // namespace nodeward::service
