// The unix socket on which this node's users send their commands: one request and one reply a connection.
// The kernel says who each caller is. No caller can hold up another, or use up memory or descriptors.
#pragma once

#include <map>

#include "agent/batch/net/channel.hpp"
#include "agent/batch/protocol/messages.hpp"
#include "agent/batch/service/acceptor.hpp"
#include "agent/batch/service/user_names.hpp"

namespace nodeward::service {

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
    // An awaiting client waits for the end of a job, and may stay for days.
    enum class Stage { speaking, being_named, waiting, awaiting, leaving };

    protocol::Account account;
    std::optional<net::Channel> channel;
    node::Source deadline;
    Stage stage = Stage::speaking;
    std::size_t request_bytes = 0;  // while it waits
    std::optional<protocol::Request> unsent_request;

    [[nodiscard]] bool is_idle() const { return stage == Stage::speaking || stage == Stage::leaving; }
  };
  // Connections by user.
  struct Tally {
    std::map<uid_t, std::size_t> by_user;
    std::size_t total = 0;

    [[nodiscard]] std::size_t of(uid_t user) const { return by_user.contains(user) ? by_user.at(user) : 0; }
    void add(uid_t user, int change);
  };

  void admit(Fd socket);
  bool make_room(uid_t user);
  void on_request(std::uint64_t ticket, std::string_view body);
  [[nodiscard]] Result<> check_room_to_await(uid_t user) const;
  void on_name_found(uid_t user);
  void on_deadline(std::uint64_t ticket);
  void forward(std::uint64_t ticket, std::string name);
  void set_stage(Client& client, Client::Stage stage);
  void check_memory(std::uint64_t ticket);
  void disconnect(std::uint64_t ticket);

  std::string host_;
  std::optional<uid_t> only_user_;
  std::function<void(protocol::Message)> forward_;
  std::map<std::uint64_t, Client> clients_;
  Tally short_commands_;
  Tally awaiting_;
  std::size_t max_clients_;  // of each of those two kinds
  UserNames names_{[this](uid_t user) { on_name_found(user); }};
  std::uint64_t last_ticket_ = 0;
  Acceptor acceptor_;
};

}  // namespace nodeward::service
