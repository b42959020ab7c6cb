#include "agent/batch/service/client_socket.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "agent/batch/net/sockets.hpp"
#include "agent/batch/protocol/frame.hpp"

namespace nodeward::service {
namespace {

constexpr std::size_t kMaxClients = 4096;
constexpr std::size_t kMaxClientsOfAUser = 1024;
constexpr std::size_t kMaxBytesOfAUser = 64 * kMiB;
constexpr std::size_t kMaxBytesOfAllUsers = 128 * kMiB;
constexpr std::size_t kBytesNotCounted = std::size_t{16} * 1024;
constexpr Duration kTimeToSpeak = std::chrono::seconds{10};
constexpr Duration kTimeToFindAName = std::chrono::seconds{60};

// Two kinds of client must fit, and leave descriptors for the jobs.
std::size_t client_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<std::size_t>(kMaxClients, limit.rlim_cur / 3);
}

// The other requests are served even while the name service hangs.
bool needs_callers_name(const protocol::Request& request) {
  using namespace protocol;
  return !std::holds_alternative<DescribeCluster>(request) && !std::holds_alternative<ListJobs>(request) &&
         !std::holds_alternative<AwaitJob>(request) && !std::holds_alternative<ReadTask>(request);
}

}  // namespace

ClientSocket::ClientSocket(Fd listener, std::string host, std::optional<uid_t> only_user,
                           std::function<void(protocol::Message)> forward)
    : host_(std::move(host)),
      only_user_(only_user),
      forward_(std::move(forward)),
      max_clients_(client_limit()),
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
                  kMaxClientsOfAUser, max_clients_),
        true);
  }
  const std::uint64_t ticket = ++last_ticket_;
  Client& client = clients_[ticket];
  short_commands_.add(account->uid, 1);
  client.account = std::move(*account);
  const auto on_closed = [this, ticket](const Error& why) {
    if (why.code == EMSGSIZE) answer(ticket, protocol::Refusal{why.message});
    disconnect(ticket);
  };
  client.channel.emplace(
      std::move(socket), std::nullopt, protocol::kLargestRequestBytes,
      net::Channel::Listener{[this, ticket](std::string_view body) { on_request(ticket, body); }, on_closed,
                             [this, ticket] { check_memory(ticket); }});
  client.deadline = node::Source::timer([this, ticket] { on_deadline(ticket); });
  client.deadline.set_delay(kTimeToSpeak);
}

void ClientSocket::Tally::add(uid_t user, int change) {
  total += static_cast<std::size_t>(change);
  by_user[user] += static_cast<std::size_t>(change);
  if (by_user[user] == 0) by_user.erase(user);
}

// At a limit, the oldest idle connection is closed. Root always gets in, and so does a user with no other
// connection.
bool ClientSocket::make_room(uid_t user) {
  const bool user_is_full = short_commands_.of(user) >= kMaxClientsOfAUser;
  if (!user_is_full && short_commands_.total < max_clients_) return true;
  const auto idler = std::ranges::find_if(clients_, [&](const auto& each) {
    return each.second.is_idle() && (!user_is_full || each.second.account.uid == user);
  });
  if (idler == clients_.end()) return !user_is_full && (user == 0 || short_commands_.of(user) == 0);
  disconnect(idler->first);
  return true;
}

Result<> ClientSocket::check_room_to_await(uid_t user) const {
  if (awaiting_.of(user) < kMaxClientsOfAUser && (awaiting_.total < max_clients_ || awaiting_.of(user) == 0))
    return Ok{};
  return fail("Too many commands are waiting for jobs on this node: the limits are {} a user and {} in all",
              kMaxClientsOfAUser, max_clients_);
}

void ClientSocket::set_stage(Client& client, Client::Stage stage) {
  (client.stage == Client::Stage::awaiting ? awaiting_ : short_commands_).add(client.account.uid, -1);
  (stage == Client::Stage::awaiting ? awaiting_ : short_commands_).add(client.account.uid, 1);
  client.stage = stage;
}

void ClientSocket::on_request(std::uint64_t ticket, std::string_view body) {
  Client& client = clients_.at(ticket);
  if (client.stage != Client::Stage::speaking) return disconnect(ticket);
  auto request = protocol::from_frame<protocol::Request>(body);
  if (!request)
    return answer(ticket, protocol::Refusal{"nodewardd cannot read the request: " + request.error().message});
  const uid_t user = client.account.uid;
  const bool awaits = std::holds_alternative<protocol::AwaitJob>(*request);
  if (const Result<> room = awaits ? check_room_to_await(user) : Ok{}; !room)
    return answer(ticket, protocol::Refusal{room.error().message, true});
  const std::optional<std::string> name = names_.find(user);
  const bool waits_for_name = !name && needs_callers_name(*request);
  client.unsent_request = std::move(*request);
  client.request_bytes = body.size();
  set_stage(client, Client::Stage::being_named);
  client.deadline.set_delay(kTimeToFindAName);
  check_memory(ticket);
  if (!waits_for_name) forward(ticket, name.value_or(""));
}

void ClientSocket::on_name_found(uid_t user) {
  std::vector<std::uint64_t> tickets;
  for (const auto& [ticket, client] : clients_) {
    if (client.account.uid == user) tickets.push_back(ticket);
  }
  for (const std::uint64_t ticket : tickets) forward(ticket, names_.find(user).value_or(""));
}

void ClientSocket::on_deadline(std::uint64_t ticket) {
  if (clients_.at(ticket).stage != Client::Stage::being_named) return disconnect(ticket);
  forward(ticket, std::to_string(clients_.at(ticket).account.uid));
}

void ClientSocket::forward(std::uint64_t ticket, std::string name) {
  const auto found = clients_.find(ticket);
  if (found == clients_.end()) return;
  Client& client = found->second;
  std::optional<protocol::Request> request = std::exchange(client.unsent_request, std::nullopt);
  if (!request) return;
  set_stage(client, std::holds_alternative<protocol::AwaitJob>(*request) ? Client::Stage::awaiting
                                                                         : Client::Stage::waiting);
  client.deadline.set_time(TimePoint::max());
  client.account.name = std::move(name);
  if (std::holds_alternative<protocol::Submit>(*request))
    client.account.group_names = names_.groups_of(client.account.uid);
  forward_(protocol::Question{ticket, {client.account, host_}, std::move(*request)});
}

void ClientSocket::answer(std::uint64_t ticket, const protocol::Reply& reply) {
  const auto found = clients_.find(ticket);
  if (found == clients_.end() || !found->second.channel) return;
  Client& client = found->second;
  set_stage(client, Client::Stage::leaving);
  client.request_bytes = 0;
  client.unsent_request.reset();
  client.channel->send(protocol::to_frame(reply));
  client.channel->finish();
  client.deadline.set_delay(kTimeToSpeak);
  check_memory(ticket);
}

void ClientSocket::refuse_all(const protocol::Refusal& refusal) {
  std::vector<std::uint64_t> open;
  for (const auto& [ticket, client] : clients_) {
    if (client.stage == Client::Stage::waiting || client.stage == Client::Stage::awaiting)
      open.push_back(ticket);
  }
  for (const std::uint64_t ticket : open) answer(ticket, refusal);
}

// If the connections hold more memory than is allowed, the oldest large ones of the heaviest user are closed.
void ClientSocket::check_memory(std::uint64_t ticket) {
  const auto bytes_of = [](const Client& client) {
    const std::size_t bytes = client.request_bytes + (client.channel ? client.channel->buffered_bytes() : 0);
    return bytes > kBytesNotCounted ? bytes : 0;
  };
  if (bytes_of(clients_.at(ticket)) == 0) return;
  std::map<uid_t, std::size_t> by_user;
  std::size_t total = 0;
  for (const auto& [other, client] : clients_) {
    if (const std::size_t bytes = bytes_of(client); bytes > 0) {
      by_user[client.account.uid] += bytes;
      total += bytes;
    }
  }
  const auto [user, held] =
      *std::ranges::max_element(by_user, {}, [](const auto& each) { return each.second; });
  std::size_t kept = held;
  std::vector<std::uint64_t> excess;
  for (const auto& [other, client] : clients_) {
    if (kept <= kMaxBytesOfAUser && total - held + kept <= kMaxBytesOfAllUsers) break;
    if (client.account.uid != user || bytes_of(client) == 0) continue;
    kept -= bytes_of(client);
    excess.push_back(other);
  }
  for (const std::uint64_t other : excess) disconnect(other);
}

void ClientSocket::disconnect(std::uint64_t ticket) {
  const auto found = clients_.extract(ticket);
  if (!found) return;
  const Client::Stage stage = found.mapped().stage;
  (stage == Client::Stage::awaiting ? awaiting_ : short_commands_).add(found.mapped().account.uid, -1);
  if (stage == Client::Stage::waiting || stage == Client::Stage::awaiting)
    forward_(protocol::Withdrawal{ticket});
}

}  // namespace nodeward::service
