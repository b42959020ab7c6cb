#include "agent/batch/daemon/dispatcher_service.hpp"

#include <malloc.h>
#include <unistd.h>

#include "agent/base/text.hpp"
#include "agent/batch/daemon/log.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/events.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/lsf/config/load.hpp"

namespace nodeward::daemon {
namespace {

constexpr Duration kBetweenSaves = std::chrono::seconds{1};
constexpr Duration kBetweenTrims = std::chrono::seconds{3};
constexpr protocol::Time::duration kLongestSleep = std::chrono::hours{24};

dispatcher::ClockReading read_clock() {
  const protocol::Time time = protocol::time_now();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return {time, (local.tm_wday * 24 + local.tm_hour) * 60 + local.tm_min};
}

Result<config::Cluster> read_cluster(const DaemonSettings& settings, const Warn& warn) {
  if (settings.conf_directory.empty()) return config::default_cluster();
  return config::load_cluster(settings.conf_directory, warn);
}

}  // namespace

Result<std::unique_ptr<DispatcherService>> DispatcherService::open(const DaemonSettings& settings,
                                                                   std::function<void()> on_change) {
  Result<config::Cluster> cluster = read_cluster(settings, log_warning);
  if (!cluster) return Error{cluster.error().message, EINVAL};
  dispatcher::JobStore store = NW_TRY(dispatcher::JobStore::open(settings.directory + "/jobs.db"));
  dispatcher::Records saved = NW_TRY(store.load());
  return std::make_unique<DispatcherService>(settings, std::move(store), std::move(*cluster),
                                             std::move(saved), std::move(on_change));
}

DispatcherService::DispatcherService(const DaemonSettings& settings, dispatcher::JobStore store,
                                     config::Cluster cluster, dispatcher::Records saved,
                                     std::function<void()> on_change)
    : settings_(settings),
      store_(std::move(store)),
      core_({settings.host, ::geteuid(), settings.is_shared}, std::move(cluster), std::move(saved),
            read_clock()),
      on_change_(std::move(on_change)),
      flush_(net::Source::timer([this] { flush(); })),
      trim_(net::Source::timer([this] { trim(); })) {}

// glibc does not return freed memory by itself. The daemon would keep what a large array needed for as long
// as it runs.
void DispatcherService::trim() {
  is_trim_due_ = false;
  ::malloc_trim(0);
}

std::string DispatcherService::state() const {
  if (save_failure_) return "cannot save, so no job starts: " + save_failure_->message;
  return formatted("{} of {} up; jobs: {} started, {} pending", peer_of_host_.size(),
                   counted(core_.hosts.size(), "host"), core_.jobs.started().size(),
                   core_.jobs.pending_count());
}

Result<protocol::Outcomes> DispatcherService::reconfigure(const protocol::Reconfigure& request) {
  protocol::Outcomes warnings;
  const Warn collect = [&](std::string_view warning) { warnings.lines.emplace_back(true, warning); };
  NW_TRY(settings_.read_nodeward_conf());
  config::Cluster cluster = NW_TRY(read_cluster(settings_, collect));
  if (request.only_checks) return warnings;
  for (const auto& [is_fine, warning] : warnings.lines) log_warning(warning);
  core_.now = read_clock();
  on_reconfigured(core_, std::move(cluster), request.restarts_elims);
  flush_.trigger();
  log_notice("the configuration has been read again");
  return warnings;
}

void DispatcherService::connect(PeerId peer, Send send) { peers_[peer] = {std::move(send)}; }

bool DispatcherService::disconnect(PeerId peer, const Error& why) {
  const std::string host = peers_[peer].host;
  peers_.erase(peer);
  if (host.empty()) return false;
  log_warning(formatted("lost host {}: {}", host, why.message));
  peer_of_host_.erase(host);
  std::erase_if(waiters_, [&](const auto& waiter) { return waiter.first.peer == peer; });
  std::erase_if(relays_, [&](const auto& each) {
    if (each.second.to == peer)
      reply(each.second.requester, protocol::Refusal{formatted("Host {} is unavailable", host), true});
    return each.second.to == peer;
  });
  // Unsent messages are dropped. The host's next Hello shows what must be sent again.
  std::erase_if(core_.outbox, [&](const dispatcher::AgentMessage& order) { return order.host == host; });
  orders_previewed_ = std::min(orders_previewed_, core_.outbox.size());
  core_.now = read_clock();
  on_host_lost(core_, host);
  flush_.trigger();
  return true;
}

void DispatcherService::on_hello(PeerId peer, protocol::Hello hello) {
  const auto refuse = [&](PeerId whom, std::string reason, bool may_pass) {
    outgoing_.emplace_back(whom, protocol::Refusal{std::move(reason), may_pass});
  };
  if (!is_host_name(hello.host))
    return refuse(peer, formatted("{} cannot be a host's name", quote(hello.host)), false);
  const auto known = core_.hosts.find(hello.host);
  if (const auto live = known ? peer_of_host_.find(core_.hosts.names()[*known]) : peer_of_host_.end();
      live != peer_of_host_.end()) {
    const protocol::HostFacts old =
        core_.hosts[known.value_or(0)].record.facts.value_or(protocol::HostFacts{});
    // Another process already has this name. With the same spool id, the host may have restarted before its
    // old link timed out, so it is told to try again.
    if (peers_[live->second].process != hello.process)
      return refuse(peer, formatted("a live host is already called {}", live->first),
                    old.spool_id == hello.facts.spool_id);
    const PeerId stale = live->second;
    Send to_stale = peers_[stale].send;
    disconnect(stale, fail("it has connected again"));
    connect(stale, std::move(to_stale));
    refuse(stale, "the host has connected again", true);
  }
  peers_[peer].process = hello.process;
  const std::string host = on_host_joined(core_, std::move(hello));
  peers_[peer].host = host;
  peer_of_host_[host] = peer;
  if (host != settings_.host) log_notice(formatted("host {} has joined", host));
}

void DispatcherService::receive(PeerId peer, protocol::Message message) {
  core_.now = read_clock();
  flush_.trigger();
  const std::string host = peers_.at(peer).host;
  if (auto* hello = std::get_if<protocol::Hello>(&message); hello != nullptr && host.empty())
    return on_hello(peer, std::move(*hello));
  if (host.empty()) return;
  if (auto* load = std::get_if<protocol::Load>(&message)) on_load(core_, host, std::move(*load));
  if (const auto* report = std::get_if<protocol::RunReport>(&message)) on_run_report(core_, host, *report);
  if (const auto* withdrawal = std::get_if<protocol::Withdrawal>(&message))
    waiters_.erase({peer, withdrawal->ticket});
  if (auto* answer = std::get_if<protocol::Answer>(&message)) {
    if (const auto relayed = relays_.extract(answer->ticket))
      reply(relayed.mapped().requester, std::move(answer->reply));
  }
  if (auto* question = std::get_if<protocol::Question>(&message)) {
    const Requester requester{peer, question->ticket};
    question->caller.host = host;
    Result<std::optional<protocol::Reply>> served = serve(requester, *question);
    if (!served)
      return reply(requester, protocol::Refusal{served.error().message, served.error().code == EAGAIN});
    if (std::optional<protocol::Reply>& now = *served) reply(requester, std::move(*now));
  }
}

void DispatcherService::reply(const Requester& requester, protocol::Reply reply) {
  outgoing_.emplace_back(requester.peer, protocol::Answer{requester.ticket, std::move(reply)});
}

void DispatcherService::send(PeerId peer, const protocol::Message& message) const {
  if (const auto found = peers_.find(peer); found != peers_.end()) found->second.send(message);
}

void DispatcherService::flush() {
  core_.now = read_clock();
  answer_waiters();
  // Cleaning waits while submissions are unsaved, because one of them may depend on a job that would be
  // cleaned.
  if (staged_.requesters.empty()) on_time_passed(core_);
  if (!save_failure_) schedule(core_);
  const bool has_news = !staged_.requesters.empty() || save_failure_;
  save();

  const auto alarm = next_alarm(core_);
  flush_.set_time(alarm ? Clock::now() + std::min(*alarm - core_.now.time, kLongestSleep) : TimePoint::max());
  if (save_failure_) flush_.set_delay(kBetweenSaves);
  if (!save_failure_ && has_news) flush_.trigger();
  // The local agent may answer at once, and so add new replies. Only the replies whose changes are saved are
  // taken here.
  const auto replies = std::exchange(outgoing_, {});
  send_orders();
  for (const auto& [peer, message] : replies) send(peer, message);
  on_change_();
}

void DispatcherService::answer_waiters() {
  std::erase_if(waiters_, [&](const auto& waiter) {
    std::optional<Result<protocol::JobList>> outcome = outcome_of(core_, waiter.second);
    if (outcome)
      reply(waiter.first,
            *outcome ? protocol::Reply{**outcome} : protocol::Refusal{outcome->error().message});
    return outcome.has_value();
  });
}

void DispatcherService::save() {
  auto staged = std::exchange(staged_, {});
  dispatcher::Records changes = core_.unsaved();
  changes.submissions = std::move(staged.submissions);
  if (changes.empty()) return save_failure_.reset();
  const Result<> saved = store_.commit(changes, staged.payloads);
  if (saved) {
    if (std::exchange(save_failure_, std::nullopt)) log_notice("the job database can be written again");
    core_.mark_saved();
    if (!changes.cleaned_jobs.empty() && !std::exchange(is_trim_due_, true)) trim_.set_delay(kBetweenTrims);
    for (std::size_t at = 0; at < staged.requesters.size(); ++at) {
      reply(staged.requesters[at],
            protocol::Submitted{changes.submissions[at].number, changes.submissions[at].spec.queue});
      admit(core_, std::move(changes.submissions[at]));
    }
    return;
  }
  if (!std::exchange(save_failure_, saved.error())) log_error(state());
  for (const Requester& requester : staged.requesters)
    reply(requester, protocol::Refusal{"Cannot save the job: " + saved.error().message});
  for (auto& [peer, message] : outgoing_) {
    auto* const answer = std::get_if<protocol::Answer>(&message);
    if (auto* const outcomes = answer != nullptr ? std::get_if<protocol::Outcomes>(&answer->reply) : nullptr)
      outcomes->lines.emplace_back(
          false, "That is in force, but a restart now would undo it: " + saved.error().message);
  }
}

void DispatcherService::send_orders() {
  const auto send_to_host = [&](const dispatcher::AgentMessage& order) {
    if (const auto peer = peer_of_host_.find(order.host); peer != peer_of_host_.end())
      send(peer->second, order.message);
  };
  if (save_failure_) {
    // Killing a job may be the way to free the disk, so signals are sent although nothing can be saved. Each
    // Control is sent again later, in order and without its signals, because the job's Start may still be
    // waiting.
    for (; orders_previewed_ < core_.outbox.size(); ++orders_previewed_) {
      const dispatcher::AgentMessage order = core_.outbox[orders_previewed_];
      if (auto* control = std::get_if<protocol::Control>(&core_.outbox[orders_previewed_].message))
        control->signals.clear();
      if (std::holds_alternative<protocol::Control>(order.message) ||
          std::holds_alternative<protocol::Welcome>(order.message))
        send_to_host(order);
    }
    return;
  }
  orders_previewed_ = 0;
  for (dispatcher::AgentMessage& order : std::exchange(core_.outbox, {})) {
    if (auto* start = std::get_if<protocol::Start>(&order.message);
        start != nullptr && start->role == protocol::Start::Role::job) {
      Result<protocol::Payload> payload = store_.payload_of(start->submission.number);
      if (!payload) {
        on_run_report(core_, order.host,
                      {start->control.run,
                       {},
                       protocol::RunEnd{.reason = payload.error().message, .time = core_.now.time}});
        flush_.trigger();
        continue;
      }
      start->payload = std::move(*payload);
    }
    send_to_host(order);
  }
}

}  // namespace nodeward::daemon
