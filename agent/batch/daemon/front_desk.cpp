#include "agent/batch/daemon/front_desk.hpp"

#include <algorithm>
#include <ranges>

#include "agent/base/accounts.hpp"
#include "agent/batch/net/sockets.hpp"
#include "agent/batch/protocol/frame.hpp"

namespace nodeward::daemon {
namespace {

constexpr std::size_t kMostVisitors = 4096;
constexpr std::size_t kMostVisitorsOfAUser = 1024;
constexpr std::size_t kMostBytesOfAUser = 64 * kMiB;
constexpr std::size_t kBytesNotCounted = std::size_t{16} * 1024;
constexpr Duration kTimeToSpeak = std::chrono::seconds{10};
constexpr Duration kTimeToKeepAName = std::chrono::minutes{10};

}  // namespace

FrontDesk::FrontDesk(Fd listener, std::string host, std::optional<uid_t> only_user,
                     std::function<void(wire::Message)> forward)
    : host_(std::move(host)),
      only_user_(only_user),
      forward_(std::move(forward)),
      acceptor_(std::move(listener), [this](Fd socket, const std::string&) { admit(std::move(socket)); }) {}

void FrontDesk::admit(Fd socket) {
  const auto turn_away = [&](std::string reason, bool may_pass) {
    static_cast<void>(
        write_all(socket.get(), wire::to_frame<wire::Reply>(wire::Refusal{std::move(reason), may_pass})));
  };
  Result<wire::Account> account = wire::peer_of(socket.get());
  if (!account) return turn_away(account.error().message, false);
  if (only_user_.value_or(account->uid) != account->uid)
    return turn_away(formatted("This nodewardd serves only uid {}", only_user_.value_or(0)), false);
  if (!make_room(account->uid)) {
    return turn_away(
        formatted("Too many commands are waiting on this node: the limits are {} a user and {} in all",
                  kMostVisitorsOfAUser, kMostVisitors),
        true);
  }
  const std::uint64_t ticket = ++last_ticket_;
  Visitor& visitor = visitors_[ticket];
  ++counts_[account->uid];
  visitor.account = std::move(*account);
  const auto on_closed = [this, ticket](const Error& why) {
    if (why.code == EMSGSIZE) answer(ticket, wire::Refusal{why.message});
    dismiss(ticket);
  };
  visitor.channel.emplace(
      std::move(socket), std::nullopt, wire::kLargestRequestBytes,
      wire::Channel::Listener{[this, ticket](std::string_view body) { on_request(ticket, body); }, on_closed,
                              [this, ticket] { check_memory(ticket); }});
  visitor.deadline = wire::Source::timer([this, ticket] { dismiss(ticket); });
  visitor.deadline.set_delay(kTimeToSpeak);
}

// At a limit, the oldest connection that awaits no answer makes way. Root always gets in.
bool FrontDesk::make_room(uid_t user) {
  const bool user_is_full = counts_.contains(user) && counts_[user] >= kMostVisitorsOfAUser;
  if (!user_is_full && visitors_.size() < kMostVisitors) return true;
  const auto idler = std::ranges::find_if(visitors_, [&](const auto& each) {
    return each.second.stage != Visitor::Stage::waiting && (!user_is_full || each.second.account.uid == user);
  });
  if (idler == visitors_.end()) return user == 0 && !user_is_full;
  dismiss(idler->first);
  return true;
}

void FrontDesk::on_request(std::uint64_t ticket, std::string_view body) {
  Visitor& visitor = visitors_.at(ticket);
  if (visitor.stage != Visitor::Stage::speaking) return dismiss(ticket);
  Result<wire::Request> request = wire::from_frame<wire::Request>(body);
  if (!request)
    return answer(ticket, wire::Refusal{"nodewardd cannot read the request: " + request.error().message});
  visitor.stage = Visitor::Stage::waiting;
  visitor.deadline.set_time(TimePoint::max());
  visitor.account.name = name_of(visitor.account.uid);
  forward_(wire::Question{ticket, {visitor.account, host_}, std::move(*request)});
}

// A directory service may be slow, and everybody waits for it.
std::string FrontDesk::name_of(uid_t user) {
  auto& [name, expiry] = names_[user];
  if (Clock::now() >= expiry)
    std::tie(name, expiry) = std::pair{user_name(user), Clock::now() + kTimeToKeepAName};
  return name;
}

void FrontDesk::answer(std::uint64_t ticket, const wire::Reply& reply) {
  const auto found = visitors_.find(ticket);
  if (found == visitors_.end() || !found->second.channel) return;
  Visitor& visitor = found->second;
  visitor.stage = Visitor::Stage::leaving;
  visitor.channel->send(wire::to_frame(reply));
  visitor.channel->finish();
  visitor.deadline.set_delay(kTimeToSpeak);
  check_memory(ticket);
}

void FrontDesk::refuse_all(const wire::Refusal& refusal) {
  std::vector<std::uint64_t> open;
  for (const auto& [ticket, visitor] : visitors_) {
    if (visitor.stage == Visitor::Stage::waiting) open.push_back(ticket);
  }
  for (const std::uint64_t ticket : open) answer(ticket, refusal);
}

// Past a user's allowance, that user's oldest large connections go.
void FrontDesk::check_memory(std::uint64_t ticket) {
  const auto bytes_of = [](const Visitor& visitor) {
    const std::size_t bytes = visitor.channel ? visitor.channel->buffered_bytes() : 0;
    return bytes > kBytesNotCounted ? bytes : 0;
  };
  const uid_t user = visitors_.at(ticket).account.uid;
  if (bytes_of(visitors_.at(ticket)) == 0) return;
  std::size_t total = 0;
  std::vector<std::uint64_t> excess;
  for (const auto& [other, visitor] : visitors_ | std::views::reverse) {
    const std::size_t bytes = visitor.account.uid == user ? bytes_of(visitor) : 0;
    total += bytes;
    if (bytes > 0 && total > kMostBytesOfAUser) excess.push_back(other);
  }
  for (const std::uint64_t other : excess) dismiss(other);
}

void FrontDesk::dismiss(std::uint64_t ticket) {
  const auto visitor = visitors_.extract(ticket);
  if (!visitor) return;
  if (--counts_[visitor.mapped().account.uid] == 0) counts_.erase(visitor.mapped().account.uid);
  if (visitor.mapped().stage == Visitor::Stage::waiting) forward_(wire::Withdrawal{ticket});
}

}  // namespace nodeward::daemon
