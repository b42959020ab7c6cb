// The unix socket on which this node's users send their commands: one request and one reply a connection.
// The kernel says who each caller is. No caller can hold up another, or use up memory or descriptors.
#pragma once

#include <map>

#include "agent/batch/daemon/acceptor.hpp"
#include "agent/batch/net/channel.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::daemon {

class FrontDesk {
 public:
  // `forward` takes Questions and Withdrawals.
  FrontDesk(Fd listener, std::string host, std::optional<uid_t> only_user,
            std::function<void(wire::Message)> forward);

  void answer(std::uint64_t ticket, const wire::Reply& reply);
  // To every caller whose question is open.
  void refuse_all(const wire::Refusal& refusal);

 private:
  struct Visitor {
    enum class Stage { speaking, waiting, leaving };

    wire::Account account;
    std::optional<wire::Channel> channel;
    wire::Source deadline;
    Stage stage = Stage::speaking;
  };

  void admit(Fd socket);
  bool make_room(uid_t user);
  void on_request(std::uint64_t ticket, std::string_view body);
  void check_memory(std::uint64_t ticket);
  void dismiss(std::uint64_t ticket);
  std::string name_of(uid_t user);

  std::string host_;
  std::optional<uid_t> only_user_;
  std::function<void(wire::Message)> forward_;
  std::map<std::uint64_t, Visitor> visitors_;
  std::map<uid_t, std::size_t> counts_;
  std::map<uid_t, std::pair<std::string, TimePoint>> names_;
  std::uint64_t last_ticket_ = 0;
  Acceptor acceptor_;
};

}  // namespace nodeward::daemon
