#include "agent/batch/daemon/client_socket.hpp"

#include <algorithm>
#include <ranges>

#include "agent/base/accounts.hpp"
#include "agent/batch/net/sockets.hpp"
#include "agent/batch/protocol/frame.hpp"

namespace nodeward::daemon {
namespace {

constexpr std::size_t kMaxClients = 4096;
constexpr std::size_t kMaxClientsOfAUser = 1024;
constexpr std::size_t kMaxBytesOfAUser = 64 * kMiB;
constexpr std::size_t kBytesNotCounted = std::size_t{16} * 1024;
constexpr Duration kTimeToSpeak = std::chrono::seconds{10};
constexpr Duration kTimeToKeepAName = std::chrono::minutes{10};

}  // namespace

ClientSocket::ClientSocket(Fd listener, std::string host, std::optional<uid_t> only_user,
                           std::function<void(protocol::Message)> forward)
    : host_(std::move(host)),
      only_user_(only_user),
      forward_(std::move(forward)),
      acceptor_(std::move(listener), [this](Fd socket, const std::string&) { admit(std::move(socket)); }) {}

void ClientSocket::admit(Fd socket) {
  const auto refuse = [&](std::string reason, bool may_pass) {
    static_cast<void>(write_all(
        socket.get(), protocol::to_frame<protocol::Reply>(protocol::Refusal{std::move(reason), may_pass})));
  };
  Result<protocol::Account> account = net::peer_of(socket.get());
  if (!account) return refuse(account.error().message, false);
  if (only_user_.value_or(account->uid) != account->uid)
    return refuse(formatted("This nodewardd serves only uid {}", only_user_.value_or(0)), false);
  if (!make_room(account->uid)) {
    return refuse(
        formatted("Too many commands are waiting on this node: the limits are {} a user and {} in all",
                  kMaxClientsOfAUser, kMaxClients),
        true);
  }
  const std::uint64_t ticket = ++last_ticket_;
  Client& client = clients_[ticket];
  ++counts_[account->uid];
  client.account = std::move(*account);
  const auto on_closed = [this, ticket](const Error& why) {
    if (why.code == EMSGSIZE) answer(ticket, protocol::Refusal{why.message});
    disconnect(ticket);
  };
  client.channel.emplace(
      std::move(socket), std::nullopt, protocol::kLargestRequestBytes,
      net::Channel::Listener{[this, ticket](std::string_view body) { on_request(ticket, body); }, on_closed,
                             [this, ticket] { check_memory(ticket); }});
  client.deadline = net::Source::timer([this, ticket] { disconnect(ticket); });
  client.deadline.set_delay(kTimeToSpeak);
}

// At a limit, the oldest connection that is not waiting for an answer is closed. Root always gets in.
bool ClientSocket::make_room(uid_t user) {
  const bool user_is_full = counts_.contains(user) && counts_[user] >= kMaxClientsOfAUser;
  if (!user_is_full && clients_.size() < kMaxClients) return true;
  const auto idler = std::ranges::find_if(clients_, [&](const auto& each) {
    return each.second.stage != Client::Stage::waiting && (!user_is_full || each.second.account.uid == user);
  });
  if (idler == clients_.end()) return user == 0 && !user_is_full;
  disconnect(idler->first);
  return true;
}

void ClientSocket::on_request(std::uint64_t ticket, std::string_view body) {
  Client& client = clients_.at(ticket);
  if (client.stage != Client::Stage::speaking) return disconnect(ticket);
  auto request = protocol::from_frame<protocol::Request>(body);
  if (!request)
    return answer(ticket, protocol::Refusal{"nodewardd cannot read the request: " + request.error().message});
  if (request->unknown != protocol::Unknown::nothing) {
    return answer(ticket, protocol::Refusal{"This command asks for something that this node's nodewardd does "
                                            "not support; upgrade or restart nodewardd"});
  }
  client.stage = Client::Stage::waiting;
  client.deadline.set_time(TimePoint::max());
  client.account.name = name_of(client.account.uid);
  forward_(protocol::Question{ticket, {client.account, host_}, std::move(request->value)});
}

// Names are cached, because a directory service may be slow and the whole event loop waits for it.
std::string ClientSocket::name_of(uid_t user) {
  auto& [name, expiry] = names_[user];
  if (Clock::now() >= expiry)
    std::tie(name, expiry) = std::pair{user_name(user), Clock::now() + kTimeToKeepAName};
  return name;
}

void ClientSocket::answer(std::uint64_t ticket, const protocol::Reply& reply) {
  const auto found = clients_.find(ticket);
  if (found == clients_.end() || !found->second.channel) return;
  Client& client = found->second;
  client.stage = Client::Stage::leaving;
  client.channel->send(protocol::to_frame(reply));
  client.channel->finish();
  client.deadline.set_delay(kTimeToSpeak);
  check_memory(ticket);
}

void ClientSocket::refuse_all(const protocol::Refusal& refusal) {
  std::vector<std::uint64_t> open;
  for (const auto& [ticket, client] : clients_) {
    if (client.stage == Client::Stage::waiting) open.push_back(ticket);
  }
  for (const std::uint64_t ticket : open) answer(ticket, refusal);
}

// If a user's connections hold more memory than is allowed, the oldest large ones are closed.
void ClientSocket::check_memory(std::uint64_t ticket) {
  const auto bytes_of = [](const Client& client) {
    const std::size_t bytes = client.channel ? client.channel->buffered_bytes() : 0;
    return bytes > kBytesNotCounted ? bytes : 0;
  };
  const uid_t user = clients_.at(ticket).account.uid;
  if (bytes_of(clients_.at(ticket)) == 0) return;
  std::size_t total = 0;
  std::vector<std::uint64_t> excess;
  for (const auto& [other, client] : clients_ | std::views::reverse) {
    const std::size_t bytes = client.account.uid == user ? bytes_of(client) : 0;
    total += bytes;
    if (bytes > 0 && total > kMaxBytesOfAUser) excess.push_back(other);
  }
  for (const std::uint64_t other : excess) disconnect(other);
}

void ClientSocket::disconnect(std::uint64_t ticket) {
  const auto client = clients_.extract(ticket);
  if (!client) return;
  if (--counts_[client.mapped().account.uid] == 0) counts_.erase(client.mapped().account.uid);
  if (client.mapped().stage == Client::Stage::waiting) forward_(protocol::Withdrawal{ticket});
}

}  // namespace nodeward::daemon
