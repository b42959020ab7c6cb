#include "agent/batch/service/agent_listener.hpp"

#include "agent/node/log.hpp"

namespace nodeward::service {

AgentListener::AgentListener(Fd listener, net::TlsContext tls, Duration timeout, DispatcherService& service)
    : tls_(std::move(tls)),
      timeout_(timeout),
      dispatcher_(service),
      acceptor_(std::move(listener),
                [this](Fd socket, const std::string& address) { admit(std::move(socket), address); }) {}

void AgentListener::admit(Fd socket, const std::string& address) {
  make_room();
  Result<net::TlsSession> session = tls_.start(socket.get(), true);
  if (!session) return node::log_rarely(session.error().message);
  const PeerId peer = dispatcher_.new_peer_id();
  Connection& connection = connections_[peer];
  connection.address = address;
  Link& link = connection.link.emplace(
      std::move(socket), std::move(*session), timeout_,
      Link::Listener{
          [this, peer](protocol::Message message) { dispatcher_.receive(peer, std::move(message)); },
          [this, peer](const Error& why) { on_closed(peer, why); }});
  const auto send = [&link](const protocol::Message& message) {
    const auto* const refusal = std::get_if<protocol::Refusal>(&message);
    refusal != nullptr ? link.refuse(*refusal) : link.send(message);
  };
  dispatcher_.connect(peer, {send, [&link] { return link.unsent_bytes(); }});
}

// Drops the oldest handshake of the address that has the most in progress. A flood then crowds out only
// itself.
void AgentListener::make_room() {
  constexpr std::size_t kMaxUnproven = 128;
  if (connections_.size() < kMaxUnproven) return;
  std::map<std::string_view, std::vector<PeerId>> by_address;
  std::size_t unproven = 0;
  for (const auto& [peer, connection] : connections_) {
    if (connection.link && connection.link->is_proven()) continue;
    by_address[connection.address].push_back(peer);
    ++unproven;
  }
  if (unproven < kMaxUnproven) return;
  const auto worst =
      std::ranges::max_element(by_address, {}, [](const auto& each) { return each.second.size(); });
  on_closed(worst->second.front(), fail("too many handshakes are in progress"));
}

void AgentListener::on_closed(PeerId peer, const Error& why) {
  const auto connection = connections_.extract(peer);
  if (!dispatcher_.disconnect(peer, why))
    node::log_rarely(formatted("dropped a connection from {}: {}", connection.mapped().address, why.message));
}

}  // namespace nodeward::service
