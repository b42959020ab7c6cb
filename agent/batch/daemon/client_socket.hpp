// The unix socket on which this node's users send their commands: one request and one reply a connection.
// The kernel says who each caller is. No caller can hold up another, or use up memory or descriptors.
#pragma once

#include <map>

#include "agent/batch/daemon/acceptor.hpp"
#include "agent/batch/net/channel.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::daemon {

class ClientSocket {
 public:
  // `forward` takes Questions and Withdrawals.
  ClientSocket(Fd listener, std::string host, std::optional<uid_t> only_user,
               std::function<void(protocol::Message)> forward);

  void answer(std::uint64_t ticket, const protocol::Reply& reply);
  // Sends the refusal to every caller that is waiting for an answer.
  void refuse_all(const protocol::Refusal& refusal);

 private:
  struct Client {
    enum class Stage { speaking, waiting, leaving };

    protocol::Account account;
    std::optional<net::Channel> channel;
    net::Source deadline;
    Stage stage = Stage::speaking;
  };

  void admit(Fd socket);
  bool make_room(uid_t user);
  void on_request(std::uint64_t ticket, std::string_view body);
  void check_memory(std::uint64_t ticket);
  void disconnect(std::uint64_t ticket);
  std::string name_of(uid_t user);

  std::string host_;
  std::optional<uid_t> only_user_;
  std::function<void(protocol::Message)> forward_;
  std::map<std::uint64_t, Client> clients_;
  std::map<uid_t, std::size_t> counts_;
  std::map<uid_t, std::pair<std::string, TimePoint>> names_;
  std::uint64_t last_ticket_ = 0;
  Acceptor acceptor_;
};

}  // namespace nodeward::daemon
