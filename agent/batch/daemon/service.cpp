#include "agent/batch/daemon/service.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "agent/batch/daemon/agent.hpp"
#include "agent/batch/daemon/front_desk.hpp"
#include "agent/batch/daemon/gateway.hpp"
#include "agent/batch/daemon/log.hpp"
#include "agent/batch/daemon/uplink.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/net/key.hpp"
#include "agent/cores/bind/shared_directory.hpp"

namespace nodeward::daemon {
namespace {

using Role = Settings::Role;

constexpr Duration kBetweenStatuses = std::chrono::seconds{1};

template <typename T>
Result<T> as_bad_setting(Result<T> outcome) {
  if (outcome) return outcome;
  return Error{outcome.error().message, EINVAL};
}

// The lock lasts as long as the descriptor. A daemon that was just killed gets a moment to let go.
Result<Fd> take_directory(const Settings& settings) {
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
  if (!binding::lock_by(lock.get(), Clock::now() + std::chrono::seconds{2}))
    return fail("another nodewardd is using {}", printable(path));
  return lock;
}

// Returns the limit as it was.
rlim_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t usual = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return usual;
}

class Service {
 public:
  explicit Service(const Settings& settings) : settings_(settings) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() {
    if (owns_socket_) ::unlink(settings_.socket.c_str());
  }

  Result<int> run() {
    const std::array signals{wire::Source::signal(SIGTERM, [this] { stop(); }),
                             wire::Source::signal(SIGINT, [this] { stop(); }),
                             wire::Source::signal(SIGHUP, [this] { reload(); })};
    lock_ = NW_TRY(take_directory(settings_));
    if (settings_.role == Role::dispatcher)
      head_ = NW_TRY(Head::open(settings_, [this] { publish_status(); }));
    NW_TRY(open_network());
    agent_ = NW_TRY(Agent::open(settings_, raise_descriptor_limit(),
                                [this](wire::Message message) { send_up(std::move(message)); }));
    if (head_) {
      own_peer_ = head_->new_peer_id();
      head_->connect(own_peer_, [this](const wire::Message& message) { take_down(message); });
      head_->receive(own_peer_, agent_->hello());
      head_->flush();
    }
    desk_.emplace(NW_TRY(open_socket()), settings_.host,
                  settings_.is_shared ? std::nullopt : std::optional{::geteuid()},
                  [this](wire::Message message) { send_up(std::move(message)); });
    log_notice(introduction());
    sd_notifyf(0, "READY=1\nSTATUS=%s", status().c_str());
    Result<int> exit_status = wire::run_loop();
    sd_notify(0, "STOPPING=1");
    log_notice(settings_.role == Role::monitor ? "stopping"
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
    return wire::listen_at_path(settings_.socket, settings_.is_shared ? 0666 : 0600);
  }

  Result<> open_network() {
    const elim::AgentConfig& links = settings_.links;
    if (links.join.empty() && links.listen.empty()) return Ok{};
    const wire::Address address =
        NW_TRY(as_bad_setting(wire::parse_address(head_ ? links.listen : links.join)));
    wire::TlsContext tls =
        NW_TRY(wire::TlsContext::make(NW_TRY(as_bad_setting(wire::read_key(links.key_file)))));
    if (head_) {
      gateway_.emplace(NW_TRY(wire::listen_at(address)), std::move(tls), links.host_timeout, *head_);
      return Ok{};
    }
    const auto on_change = [this] {
      if (desk_ && uplink_ && !uplink_->is_up())
        desk_->refuse_all({"The link to the dispatcher broke before it answered", true, true});
      publish_status();
    };
    uplink_.emplace(
        address, std::move(tls), links.host_timeout,
        Uplink::Listener{[this] { return agent_->hello(); },
                         [this](const wire::Message& message) { take_down(message); }, on_change});
    return Ok{};
  }

  void send_up(wire::Message message) {
    if (head_) return head_->receive(own_peer_, std::move(message));
    const auto* const question = std::get_if<wire::Question>(&message);
    if (uplink_ && (question == nullptr || uplink_->is_up())) return uplink_->send(message);
    if (question == nullptr || !desk_) return;
    desk_->answer(
        question->ticket,
        uplink_ ? wire::Refusal{"This node's agent " + uplink_->state(), true}
                : wire::Refusal{
                      "This node's nodewardd runs no jobs; DISPATCHER=Y or JOIN= in nodeward.conf makes it"});
  }

  void take_down(const wire::Message& message) {
    const auto* const answer = std::get_if<wire::Answer>(&message);
    if (answer == nullptr) return agent_->receive(message);
    if (desk_) desk_->answer(answer->ticket, answer->reply);
  }

  void stop() {
    if (head_) head_->flush();
    wire::stop_loop(0);
  }

  void reload() {
    sd_notify(0, "RELOADING=1");
    const Result<wire::Outcomes> outcome = head_ ? head_->reconfigure({}) : wire::Outcomes{};
    if (!outcome) log_error(outcome.error().message + "\nthe old configuration stays in force");
    if (outcome) agent_->restart_sampler();
    sd_notify(0, "READY=1");
  }

  [[nodiscard]] std::string status() const {
    return printable(head_ ? head_->state() : uplink_ ? uplink_->state() : "sampling load; running no jobs");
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
        settings_.is_shared || settings_.directory == wire::users_own_directory(settings_.environment);
    return formatted("ready: host {} serves {}{}{}", settings_.host, whom,
                     gateway_ ? ", and listens at " + settings_.links.listen : "",
                     is_found ? "" : "; commands find it with NODEWARD_DIR=" + settings_.directory);
  }

  const Settings& settings_;
  Fd lock_;
  bool owns_socket_ = false;
  std::unique_ptr<Head> head_;
  Head::PeerId own_peer_ = 0;
  std::optional<Gateway> gateway_;
  std::optional<Uplink> uplink_;
  std::unique_ptr<Agent> agent_;
  std::optional<FrontDesk> desk_;
  std::string published_;
  TimePoint next_status_;
  wire::Source status_timer_ = wire::Source::timer([this] { publish_status(); });
};

}  // namespace

Result<int> serve(const Settings& settings) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  return Service{settings}.run();
}

}  // namespace nodeward::daemon
