#include "agent/batch/daemon/gateway.hpp"

#include "agent/batch/daemon/log.hpp"

namespace nodeward::daemon {

Gateway::Gateway(Fd listener, wire::TlsContext tls, Duration timeout, Head& head)
    : tls_(std::move(tls)),
      timeout_(timeout),
      head_(head),
      acceptor_(std::move(listener),
                [this](Fd socket, const std::string& address) { admit(std::move(socket), address); }) {}

void Gateway::admit(Fd socket, const std::string& address) {
  make_room();
  Result<wire::TlsSession> session = tls_.start(socket.get(), true);
  if (!session) return log_rarely(session.error().message);
  const Head::PeerId peer = head_.new_peer_id();
  Guest& guest = guests_[peer];
  guest.address = address;
  Link& link = guest.link.emplace(
      std::move(socket), std::move(*session), timeout_,
      Link::Listener{[this, peer](wire::Message message) { head_.receive(peer, std::move(message)); },
                     [this, peer](const Error& why) { on_closed(peer, why); }});
  head_.connect(peer, [&link](const wire::Message& message) {
    const auto* const refusal = std::get_if<wire::Refusal>(&message);
    refusal != nullptr ? link.refuse(*refusal) : link.send(message);
  });
}

// The address with the most handshakes in progress loses its oldest, so a flood crowds out only itself.
void Gateway::make_room() {
  constexpr std::size_t kMostUnproven = 128;
  if (guests_.size() < kMostUnproven) return;
  std::map<std::string_view, std::vector<Head::PeerId>> by_address;
  std::size_t unproven = 0;
  for (const auto& [peer, guest] : guests_) {
    if (guest.link && guest.link->is_proven()) continue;
    by_address[guest.address].push_back(peer);
    ++unproven;
  }
  if (unproven < kMostUnproven) return;
  const auto worst =
      std::ranges::max_element(by_address, {}, [](const auto& each) { return each.second.size(); });
  on_closed(worst->second.front(), fail("too many handshakes are in progress"));
}

void Gateway::on_closed(Head::PeerId peer, const Error& why) {
  const auto guest = guests_.extract(peer);
  if (!head_.disconnect(peer, why))
    log_rarely(formatted("dropped a connection from {}: {}", guest.mapped().address, why.message));
}

}  // namespace nodeward::daemon
