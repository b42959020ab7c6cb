// The I/O round the dispatcher's pure core. It feeds the core with what agents send, saves what changes, and
// only then sends replies and messages. Whatever arrives together shares one commit. Long work
// is done in steps of a few milliseconds, and the event loop runs between them.
#pragma once

#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/store.hpp"
#include "agent/batch/service/request_queue.hpp"
#include "agent/batch/service/settings.hpp"
#include "agent/node/loop.hpp"

namespace nodeward::service {

class DispatcherService {
 public:
  struct Outlet {
    std::function<void(const protocol::Message&)> send;  // never called from within receive()
    std::function<std::size_t()> unsent_bytes = [] { return 0; };
  };

  static Result<std::unique_ptr<DispatcherService>> open(const DaemonSettings& settings,
                                                         std::function<void()> on_change);
  DispatcherService(const DaemonSettings& settings, dispatcher::JobStore store, config::Cluster cluster,
                    dispatcher::Records saved, std::function<void()> on_change);

  PeerId new_peer_id() { return ++last_id_; }
  void connect(PeerId peer, Outlet outlet);
  void receive(PeerId peer, protocol::Message message);
  // Returns true if the peer had joined as a host.
  bool disconnect(PeerId peer, const Error& why);

  // One step of each kind of work: serves requests, schedules, saves, sends and cleans. A timer calls it
  // after every event, and for as long as there is work.
  void flush();

  // A bad configuration leaves the old one in force.
  Result<protocol::Outcomes> reconfigure(const protocol::Reconfigure& request);
  [[nodiscard]] std::string state() const;

 private:
  struct Peer {
    Outlet outlet;
    std::string host;  // empty until its Hello
    std::uint64_t process = 0;
    std::deque<protocol::Message> orders;  // saved, and not yet sent
  };
  struct Relay {
    Requester requester;
    PeerId to = 0;
  };

  void on_hello(PeerId peer, protocol::Hello hello);
  void enqueue(const Requester& requester, protocol::Question question);
  // Returns what is left to do, if anything.
  Result<Step> begin(const Requester& requester, protocol::Question& question);
  Result<Step> submit(const Requester& requester, const protocol::Caller& caller, protocol::Submit& request);
  Result<Step> list_jobs(const Requester& requester, const protocol::Caller& caller,
                         const protocol::ListJobs& request);
  Result<Step> signal_jobs(const Requester& requester, const protocol::Caller& caller,
                           protocol::SignalJobs& request);
  Result<Step> describe(const Requester& requester, const protocol::DescribeCluster& request);
  Result<Step> relay(const Requester& requester, protocol::Question& question, const std::string& host);
  template <typename T>
  Result<Step> answer(const Requester& requester, Result<T> outcome);
  void reply(const Requester& requester, protocol::Reply reply);

  void answer_waiters(std::int64_t number);
  void save();
  void tidy();
  void trim();
  void queue_orders();
  bool send_orders(const dispatcher::HasTime& has_time);
  void send_order(PeerId peer, protocol::Message order);
  [[nodiscard]] bool is_ready(PeerId peer) const;
  void send(PeerId peer, const protocol::Message& message) const;

  const DaemonSettings& settings_;
  dispatcher::JobStore store_;
  dispatcher::Core core_;
  std::function<void()> on_change_;
  std::uint64_t last_id_ = 0;
  std::map<PeerId, Peer> peers_;
  std::map<std::string, PeerId> peer_of_host_;
  std::deque<PeerId> peers_with_orders_;
  RequestQueue requests_;
  std::set<std::pair<std::int64_t, Requester>> waiters_;  // by the number of the job that each waits for
  std::map<std::uint64_t, Relay> relays_;
  std::vector<std::pair<PeerId, protocol::Message>> outgoing_;
  struct {
    std::vector<Requester> requesters;
    std::vector<dispatcher::PreparedJob> jobs;
    std::vector<protocol::Payload> payloads;
    std::int64_t bytes = 0;
  } staged_;
  std::optional<Error> save_failure_;
  std::size_t orders_previewed_ = 0;
  node::Source flush_;
  node::Source trim_;
  TimePoint next_tidying_;
  bool has_received_ = false;  // since flush() began to send
  bool is_trim_due_ = false;
};

}  // namespace nodeward::service
