// The dispatcher's shell: it feeds the pure core with what agents send, saves what changes, and only then
// lets out replies and orders. Whatever arrives together shares one commit.
#pragma once

#include "agent/batch/daemon/settings.hpp"
#include "agent/batch/dispatcher/core.hpp"
#include "agent/batch/dispatcher/store.hpp"
#include "agent/batch/net/loop.hpp"

namespace nodeward::daemon {

class Head {
 public:
  using PeerId = std::uint64_t;
  using Send = std::function<void(const wire::Message&)>;

  static Result<std::unique_ptr<Head>> open(const Settings& settings, std::function<void()> on_change);
  Head(const Settings& settings, dispatcher::Store store, config::Cluster cluster, dispatcher::Records saved,
       std::function<void()> on_change);

  PeerId new_peer_id() { return ++last_id_; }
  // `send` is never called from within receive().
  void connect(PeerId peer, Send send);
  void receive(PeerId peer, wire::Message message);
  // True if it had joined.
  bool disconnect(PeerId peer, const Error& why);

  // Schedules, saves and sends. It comes by itself after any event.
  void flush();

  // A bad configuration leaves the old one in force.
  Result<wire::Outcomes> reconfigure(const wire::Reconfigure& request);
  [[nodiscard]] std::string state() const;

 private:
  struct Peer {
    Send send;
    std::string host;  // empty until its Hello
    std::uint64_t process = 0;
  };
  struct Asker {
    PeerId peer = 0;
    std::uint64_t ticket = 0;
    auto operator<=>(const Asker&) const = default;
  };
  struct Relay {
    Asker asker;
    PeerId to = 0;
  };

  void on_hello(PeerId peer, wire::Hello hello);
  // Empty: the answer comes later.
  Result<std::optional<wire::Reply>> serve(const Asker& asker, wire::Question& question);
  Result<std::optional<wire::Reply>> relay(const Asker& asker, wire::Question& question,
                                           const std::string& host);
  void reply(const Asker& asker, wire::Reply reply);

  void answer_waiters();
  void save();
  void trim();
  void send_orders();
  void send(PeerId peer, const wire::Message& message) const;

  const Settings& settings_;
  dispatcher::Store store_;
  dispatcher::Core core_;
  std::function<void()> on_change_;
  std::uint64_t last_id_ = 0;
  std::map<PeerId, Peer> peers_;
  std::map<std::string, PeerId> peer_of_host_;
  std::map<Asker, wire::AwaitJob> waiters_;
  std::map<std::uint64_t, Relay> relays_;
  std::vector<std::pair<PeerId, wire::Message>> outgoing_;
  struct {
    std::vector<Asker> askers;
    std::vector<wire::Submission> submissions;
    std::vector<wire::Payload> payloads;
    std::size_t jobs = 0;
  } staged_;
  std::optional<Error> save_failure_;
  std::size_t orders_previewed_ = 0;
  wire::Source flush_;
  wire::Source trim_;
  bool is_trim_due_ = false;
};

}  // namespace nodeward::daemon
