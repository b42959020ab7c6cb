// The I/O round the dispatcher's pure core. It feeds the core with what agents send, saves what changes, and
// only then sends replies and messages. Whatever arrives together shares one commit.
#pragma once

#include "agent/batch/daemon/settings.hpp"
#include "agent/batch/dispatcher/core.hpp"
#include "agent/batch/dispatcher/store.hpp"
#include "agent/batch/net/loop.hpp"

namespace nodeward::daemon {

class DispatcherService {
 public:
  using PeerId = std::uint64_t;
  using Send = std::function<void(const protocol::Message&)>;

  static Result<std::unique_ptr<DispatcherService>> open(const DaemonSettings& settings,
                                                         std::function<void()> on_change);
  DispatcherService(const DaemonSettings& settings, dispatcher::JobStore store, config::Cluster cluster,
                    dispatcher::Records saved, std::function<void()> on_change);

  PeerId new_peer_id() { return ++last_id_; }
  // `send` is never called from within receive().
  void connect(PeerId peer, Send send);
  void receive(PeerId peer, protocol::Message message);
  // Returns true if the peer had joined as a host.
  bool disconnect(PeerId peer, const Error& why);

  // Schedules, saves and sends. A timer calls it after every event.
  void flush();

  // A bad configuration leaves the old one in force.
  Result<protocol::Outcomes> reconfigure(const protocol::Reconfigure& request);
  [[nodiscard]] std::string state() const;

 private:
  struct Peer {
    Send send;
    std::string host;  // empty until its Hello
    std::uint64_t process = 0;
  };
  struct Requester {
    PeerId peer = 0;
    std::uint64_t ticket = 0;
    auto operator<=>(const Requester&) const = default;
  };
  struct Relay {
    Requester requester;
    PeerId to = 0;
  };

  void on_hello(PeerId peer, protocol::Hello hello);
  // Empty: the answer comes later.
  Result<std::optional<protocol::Reply>> serve(const Requester& requester, protocol::Question& question);
  Result<std::optional<protocol::Reply>> relay(const Requester& requester, protocol::Question& question,
                                               const std::string& host);
  void reply(const Requester& requester, protocol::Reply reply);

  void answer_waiters();
  void save();
  void trim();
  void send_orders();
  void send(PeerId peer, const protocol::Message& message) const;

  const DaemonSettings& settings_;
  dispatcher::JobStore store_;
  dispatcher::Core core_;
  std::function<void()> on_change_;
  std::uint64_t last_id_ = 0;
  std::map<PeerId, Peer> peers_;
  std::map<std::string, PeerId> peer_of_host_;
  std::map<Requester, protocol::AwaitJob> waiters_;
  std::map<std::uint64_t, Relay> relays_;
  std::vector<std::pair<PeerId, protocol::Message>> outgoing_;
  struct {
    std::vector<Requester> requesters;
    std::vector<protocol::Submission> submissions;
    std::vector<protocol::Payload> payloads;
    std::size_t jobs = 0;
  } staged_;
  std::optional<Error> save_failure_;
  std::size_t orders_previewed_ = 0;
  net::Source flush_;
  net::Source trim_;
  bool is_trim_due_ = false;
};

}  // namespace nodeward::daemon
