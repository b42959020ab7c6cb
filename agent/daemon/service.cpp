#include "agent/daemon/service.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/net/key.hpp"
#include "agent/batch/service/agent.hpp"
#include "agent/batch/service/agent_listener.hpp"
#include "agent/batch/service/client_socket.hpp"
#include "agent/batch/service/uplink.hpp"
#include "agent/node/log.hpp"

namespace nodeward::daemon {
namespace {

using Role = DaemonSettings::Role;

constexpr Duration kBetweenStatuses = std::chrono::seconds{1};

template <typename T>
Result<T> as_bad_setting(Result<T> outcome) {
  if (outcome) return outcome;
  return Error{outcome.error().message, EINVAL};
}

// The lock lasts as long as the descriptor. A daemon that was just killed gets a moment to let go.
Result<Fd> take_directory(const DaemonSettings& settings) {
  const std::string& path = settings.directory;
  if (!exists(path)) NW_TRY(make_directory(path, settings.is_shared ? 0755 : 0700));
  const uid_t user = ::geteuid();
  if (user == 0)
    NW_TRY(as_bad_setting(
        check_only_administrators_can_change(path, {}).within("root will not keep its state there")));
  Fd lock{::open((path + "/lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!lock) return fail_errno("cannot use {}", printable(path));
  if (struct stat status{}; ::stat(path.c_str(), &status) != 0 || status.st_uid != user)
    return Error{formatted("{} belongs to another user", printable(path)), EINVAL};
  if (!lock_by(lock.get(), Clock::now() + std::chrono::seconds{2}))
    return fail("another nodewardd is using {}", printable(path));
  return lock;
}

// Returns the old limit.
rlim_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t usual = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return usual;
}

class Service {
 public:
  explicit Service(const DaemonSettings& settings) : settings_(settings) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() {
    if (owns_socket_) ::unlink(settings_.socket.c_str());
  }

  Result<int> run() {
    const std::array signals{node::Source::signal(SIGTERM, [this] { stop(); }),
                             node::Source::signal(SIGINT, [this] { stop(); }),
                             node::Source::signal(SIGHUP, [this] { reload(); })};
    const rlim_t usual_descriptor_limit = raise_descriptor_limit();
    lock_ = NW_TRY(take_directory(settings_));
    if (settings_.role == Role::dispatcher)
      dispatcher_ = NW_TRY(service::DispatcherService::open(settings_, [this] { publish_status(); }));
    NW_TRY(open_network());
    node_ = std::make_unique<node::Node>(settings_, NW_TRY(bind::Ledger::open(settings_.environment)));
    if (settings_.role != Role::monitor)
      agent_ =
          NW_TRY(service::Agent::open(settings_, *node_, usual_descriptor_limit,
                                      [this](protocol::Message message) { send_up(std::move(message)); }));
    // A dispatcher tells its own node what to measure at once.
    if (!dispatcher_) node_->restart();
    if (dispatcher_) {
      own_peer_ = dispatcher_->new_peer_id();
      dispatcher_->connect(own_peer_, {[this](const protocol::Message& message) { take_down(message); }});
      dispatcher_->receive(own_peer_, agent_->hello());
      dispatcher_->flush();
    }
    client_socket_.emplace(NW_TRY(open_socket()), settings_.host,
                           settings_.is_shared ? std::nullopt : std::optional{::geteuid()},
                           [this](protocol::Message message) { send_up(std::move(message)); });
    node::log_notice(introduction());
    sd_notifyf(0, "READY=1\nSTATUS=%s", status().c_str());
    Result<int> exit_status = node::run_loop();
    sd_notify(0, "STOPPING=1");
    node::log_notice(settings_.role == Role::monitor
                         ? "stopping"
                         : "stopping; jobs go on, and the next daemon adopts them");
    return exit_status;
  }

 private:
  Result<Fd> open_socket() {
    if (sd_listen_fds(1) == 1) {
      ::fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK);
      return Fd{SD_LISTEN_FDS_START};
    }
    if (settings_.is_shared) NW_TRY(make_directory(directory_name(settings_.socket), 0755));
    owns_socket_ = true;
    return net::listen_at_path(settings_.socket, settings_.is_shared ? 0666 : 0600);
  }

  Result<> open_network() {
    const settings::AgentSettings& links = settings_.links;
    if (links.join.empty() && links.listen.empty()) return Ok{};
    const net::Address address =
        NW_TRY(as_bad_setting(net::parse_address(dispatcher_ ? links.listen : links.join)));
    net::TlsContext tls =
        NW_TRY(net::TlsContext::make(NW_TRY(as_bad_setting(net::read_key(links.key_file)))));
    if (dispatcher_) {
      agent_listener_.emplace(NW_TRY(net::listen_at(address)), std::move(tls), links.host_timeout,
                              *dispatcher_);
      return Ok{};
    }
    const auto on_change = [this] {
      if (client_socket_ && uplink_ && !uplink_->is_up())
        client_socket_->refuse_all({"The link to the dispatcher broke before it answered", true, true});
      publish_status();
    };
    uplink_.emplace(address, std::move(tls), links.host_timeout,
                    service::Uplink::Listener{
                        [this] { return agent_->hello(); },
                        [this](const protocol::Message& message) { take_down(message); }, on_change});
    return Ok{};
  }

  void send_up(protocol::Message message) {
    if (dispatcher_) return dispatcher_->receive(own_peer_, std::move(message));
    const auto* const question = std::get_if<protocol::Question>(&message);
    if (uplink_ && (question == nullptr || uplink_->is_up())) return uplink_->send(message);
    if (question == nullptr || !client_socket_) return;
    client_socket_->answer(
        question->ticket,
        uplink_ ? protocol::Refusal{"This node's agent " + uplink_->state(), true}
                : protocol::Refusal{
                      "This node's nodewardd runs no jobs; DISPATCHER=Y or JOIN= in nodeward.conf makes it"});
  }

  void take_down(const protocol::Message& message) {
    const auto* const answer = std::get_if<protocol::Answer>(&message);
    if (answer == nullptr) return agent_->receive(message);
    if (client_socket_) client_socket_->answer(answer->ticket, answer->reply);
  }

  void stop() {
    if (dispatcher_) dispatcher_->flush();
    node::stop_loop(0);
  }

  void reload() {
    sd_notify(0, "RELOADING=1");
    const Result<protocol::Outcomes> outcome =
        dispatcher_ ? dispatcher_->reconfigure({}) : protocol::Outcomes{};
    if (!outcome) node::log_error(outcome.error().message + "\nthe old configuration stays in force");
    if (outcome) node_->restart();
    sd_notify(0, "READY=1");
  }

  [[nodiscard]] std::string status() const {
    return printable(dispatcher_ ? dispatcher_->state()
                     : uplink_   ? uplink_->state()
                                 : "sampling load; running no jobs");
  }

  // At most once a second, and with no timer left running while nothing changes.
  void publish_status() {
    if (Clock::now() < next_status_) return status_timer_.set_time(next_status_);
    if (std::exchange(published_, status()) == published_) return;
    sd_notifyf(0, "STATUS=%s", published_.c_str());
    next_status_ = Clock::now() + kBetweenStatuses;
  }

  [[nodiscard]] std::string introduction() const {
    if (settings_.role == Role::monitor)
      return "ready: sampling load, and running no jobs as neither DISPATCHER nor JOIN is set";
    const std::string whom = settings_.is_shared ? "every user" : formatted("uid {} alone", ::geteuid());
    const bool is_found =
        settings_.is_shared || settings_.directory == net::users_own_directory(settings_.environment);
    return formatted("ready: host {} serves {}{}{}", settings_.host, whom,
                     agent_listener_ ? ", and listens at " + settings_.links.listen : "",
                     is_found ? "" : "; commands find it with NODEWARD_DIR=" + settings_.directory);
  }

  const DaemonSettings& settings_;
  Fd lock_;
  bool owns_socket_ = false;
  std::unique_ptr<service::DispatcherService> dispatcher_;
  service::PeerId own_peer_ = 0;
  std::optional<service::AgentListener> agent_listener_;
  std::optional<service::Uplink> uplink_;
  std::unique_ptr<node::Node> node_;
  std::unique_ptr<service::Agent> agent_;
  std::optional<service::ClientSocket> client_socket_;
  std::string published_;
  TimePoint next_status_;
  node::Source status_timer_ = node::Source::timer([this] { publish_status(); });
};

}  // namespace

Result<int> serve(const DaemonSettings& settings) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  // A look-up's thread would otherwise take 128 MiB of address space, which counts against `ulimit -v`.
  ::mallopt(M_ARENA_MAX, 1);
  return Service{settings}.run();
}

}  // namespace nodeward::daemon
