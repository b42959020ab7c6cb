#include "agent/batch/service/dispatcher_service.hpp"

#include <malloc.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/events.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/batch/net/client_files.hpp"
#include "agent/batch/service/memory_cap.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/node/log.hpp"

namespace nodeward::service {
namespace {

constexpr Duration kBetweenSaves = std::chrono::seconds{1};
constexpr Duration kStepTime = std::chrono::milliseconds{10};
constexpr Duration kWhileALinkIsBusy = std::chrono::milliseconds{5};
constexpr std::size_t kMaxUnsentBytes = 8 * kMiB;
// Admitting and saving these takes about as long as a step.
constexpr std::int64_t kMaxStagedBytes = 16 * kMiB;
constexpr Duration kBetweenTrims = std::chrono::seconds{3};
constexpr protocol::Time::duration kLongestSleep = std::chrono::hours{24};

dispatcher::ClockReading read_clock() {
  const protocol::Time time = protocol::time_now();
  return {time, config::week_minute_at(std::chrono::system_clock::to_time_t(time))};
}

dispatcher::HasTime one_step() {
  return [end = Clock::now() + kStepTime] { return Clock::now() < end; };
}

Error with_remedy(const Error& error, const std::string& path) {
  if (error.code != EBADMSG) return error;
  return {
      formatted("{0}\nIf the next start fails too, restore {1} and {1}-wal from a backup, or move both away "
                "to begin with no jobs. Then remove "
                "{1}-commits. Closed hosts and queues may then be open again, job ids may be used again, and "
                "jobs that a backup shows as pending may run a second time.",
                error.message, printable(path))};
}

Result<config::Cluster> read_cluster(const DaemonSettings& settings, const Warn& warn) {
  if (settings.conf_directory.empty()) return config::default_cluster();
  return config::load_cluster(settings.conf_directory, warn);
}

}  // namespace

Result<std::unique_ptr<DispatcherService>> DispatcherService::open(const DaemonSettings& settings,
                                                                   std::function<void()> on_change) {
  Result<config::Cluster> cluster = read_cluster(settings, node::log_warning);
  if (!cluster) return Error{cluster.error().message, EINVAL};
  const std::string path = settings.directory + "/jobs.db";
  Result<dispatcher::JobStore> store = dispatcher::JobStore::open(path);
  Result<dispatcher::Records> saved = store ? store->load() : store.error();
  if (!saved) return with_remedy(saved.error(), path);
  if (store->is_new() && exists(settings.directory + "/runs")) {
    node::log_warning(
        formatted("{} is new, but this directory has been used before. Any hosts and queues that were closed "
                  "are open, and earlier jobs are forgotten. Those that are running go on, but take no slots",
                  printable(path)));
  }
  if (store->is_unchecked()) {
    node::log_warning(
        formatted("{0}-commits is gone, so {0} may lack its last changes. Check whether hosts and queues "
                  "that were closed are open",
                  printable(path)));
  }
  return std::make_unique<DispatcherService>(settings, std::move(*store), std::move(*cluster),
                                             std::move(*saved), std::move(on_change));
}

DispatcherService::DispatcherService(const DaemonSettings& settings, dispatcher::JobStore store,
                                     config::Cluster cluster, dispatcher::Records saved,
                                     std::function<void()> on_change)
    : settings_(settings),
      store_(std::move(store)),
      core_({settings.host, ::geteuid(), settings.is_shared}, std::move(cluster), std::move(saved),
            read_clock()),
      on_change_(std::move(on_change)),
      flush_(node::Source::timer([this] { flush(); })),
      trim_(node::Source::timer([this] { trim(); })) {
  if (store_.is_new() || store_.is_unchecked()) {
    core_.cluster_record.complete_since = core_.now.time;
    core_.changed.cluster_record = true;
  }
  // The other half is for the program, its links, and the requests and replies in transit.
  core_.room.memory_bytes = std::min(dispatcher::kMaxMemoryBytes, memory_cap_bytes() / 2);
}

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
  const settings::NodewardConf own = settings_.read_nodeward_conf();
  if (request.only_checks) NW_TRY(own.check_no_mistakes());
  for (const std::string& mistake : own.mistakes) collect(mistake);
  if (const Result<> kept =
          net::check_client_files_are_unedited(net::client_files_directory(settings_.directory));
      !kept)
    collect(kept.error().message);
  config::Cluster cluster = NW_TRY(read_cluster(settings_, collect));
  if (request.only_checks) return warnings;
  for (const auto& [is_fine, warning] : warnings.lines) node::log_warning(warning);
  core_.now = read_clock();
  on_reconfigured(core_, std::move(cluster), request.restarts_elims);
  flush_.trigger();
  node::log_notice("the configuration has been read again");
  return warnings;
}

void DispatcherService::connect(PeerId peer, Outlet outlet) { peers_[peer] = {std::move(outlet)}; }

bool DispatcherService::disconnect(PeerId peer, const Error& why) {
  const std::string host = peers_[peer].host;
  peers_.erase(peer);
  if (host.empty()) return false;
  node::log_warning(formatted("lost host {}: {}", host, why.message));
  peer_of_host_.erase(host);
  std::erase_if(waiters_, [&](const auto& waiter) { return waiter.second.peer == peer; });
  requests_.drop_if([&](const Requester& requester) { return requester.peer == peer; });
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
  if (!syntax::is_host_name(hello.host))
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
    Outlet to_stale = peers_[stale].outlet;
    disconnect(stale, fail("it has connected again"));
    connect(stale, std::move(to_stale));
    refuse(stale, "the host has connected again", true);
  }
  peers_[peer].process = hello.process;
  const std::string host = on_host_joined(core_, std::move(hello));
  peers_[peer].host = host;
  peer_of_host_[host] = peer;
  if (host != settings_.host) node::log_notice(formatted("host {} has joined", host));
}

void DispatcherService::receive(PeerId peer, protocol::Message message) {
  core_.now = read_clock();
  flush_.trigger();
  has_received_ = true;
  const std::string host = peers_.at(peer).host;
  if (auto* hello = std::get_if<protocol::Hello>(&message); hello != nullptr && host.empty())
    return on_hello(peer, std::move(*hello));
  if (host.empty()) return;
  if (auto* load = std::get_if<protocol::Load>(&message)) on_load(core_, host, std::move(*load));
  if (const auto* report = std::get_if<protocol::RunReport>(&message)) on_run_report(core_, host, *report);
  if (const auto* withdrawal = std::get_if<protocol::Withdrawal>(&message)) {
    const Requester gone{peer, withdrawal->ticket};
    std::erase_if(waiters_, [&](const auto& waiter) { return waiter.second == gone; });
    requests_.drop_if([&](const Requester& requester) { return requester == gone; });
  }
  if (auto* answer = std::get_if<protocol::Answer>(&message)) {
    if (const auto relayed = relays_.extract(answer->ticket))
      reply(relayed.mapped().requester, std::move(answer->reply));
  }
  if (auto* question = std::get_if<protocol::Question>(&message)) {
    question->caller.host = host;
    const Requester requester{peer, question->ticket};
    enqueue(requester, std::move(*question));
  }
}

void DispatcherService::reply(const Requester& requester, protocol::Reply reply) {
  outgoing_.emplace_back(requester.peer, protocol::Answer{requester.ticket, std::move(reply)});
}

void DispatcherService::send(PeerId peer, const protocol::Message& message) const {
  if (const auto found = peers_.find(peer); found != peers_.end()) found->second.outlet.send(message);
}

bool DispatcherService::is_ready(PeerId peer) const {
  const auto found = peers_.find(peer);
  return found == peers_.end() || found->second.outlet.unsent_bytes() < kMaxUnsentBytes;
}

void DispatcherService::flush() {
  core_.now = read_clock();
  const dispatcher::HasTime time_to_serve = one_step();
  bool is_idle = requests_.serve([&] { return time_to_serve() && staged_.bytes < kMaxStagedBytes; },
                                 [this](PeerId peer) { return is_ready(peer); });
  on_time_passed(core_, one_step());
  if (!save_failure_) is_idle &= schedule(core_, one_step());
  for (auto job = core_.changed.jobs.begin(); job != core_.changed.jobs.end();
       job = core_.changed.jobs.lower_bound({job->number + 1}))
    answer_waiters(job->number);
  const bool has_news = !staged_.requesters.empty() || save_failure_;
  save();

  const auto alarm = next_alarm(core_);
  TimePoint next = alarm ? Clock::now() + std::min(*alarm - core_.now.time, kLongestSleep) : TimePoint::max();
  if (save_failure_) next = Clock::now() + kBetweenSaves;
  // The local agent may answer at once, and so add new replies. Only the replies whose changes are saved are
  // taken here.
  const auto replies = std::exchange(outgoing_, {});
  has_received_ = false;
  queue_orders();
  is_idle &= send_orders(one_step());
  for (const auto& [peer, message] : replies) send(peer, message);
  tidy();
  if (store_.needs_tidying()) next = std::min(next, next_tidying_);
  if (!requests_.empty() || !peers_with_orders_.empty())
    next = std::min(next, Clock::now() + kWhileALinkIsBusy);
  flush_.set_time(next);
  if (!is_idle || has_received_ || (has_news && !save_failure_)) flush_.trigger();
  on_change_();
}

void DispatcherService::answer_waiters(std::int64_t number) {
  auto waiter = waiters_.lower_bound({number, {}});
  if (waiter == waiters_.end() || waiter->first != number) return;
  const std::optional<Result<protocol::JobList>> outcome = outcome_of(core_, {number});
  for (; outcome && waiter != waiters_.end() && waiter->first == number; waiter = waiters_.erase(waiter))
    reply(waiter->second,
          *outcome ? protocol::Reply{**outcome} : protocol::Refusal{outcome->error().message});
}

// It goes on while nothing can be saved, because it may be what frees the disk.
void DispatcherService::tidy() {
  if (!core_.cleaned_jobs.empty() && !std::exchange(is_trim_due_, true)) trim_.set_delay(kBetweenTrims);
  store_.forget(std::exchange(core_.cleaned_jobs, {}));
  if (!store_.needs_tidying() || Clock::now() < next_tidying_) return;
  if (const Result<> tidied = store_.tidy(one_step()); !tidied) {
    node::log_rarely("cannot delete finished jobs for now: " + tidied.error().message);
    next_tidying_ = Clock::now() + kBetweenSaves;
  }
}

void DispatcherService::save() {
  auto staged = std::exchange(staged_, {});
  dispatcher::Records changes = core_.unsaved();
  for (const dispatcher::PreparedJob& job : staged.jobs) changes.submissions.push_back(job.submission);
  if (changes.empty()) return save_failure_.reset();
  const Result<> saved = store_.commit(changes, staged.payloads);
  if (saved) {
    if (std::exchange(save_failure_, std::nullopt)) node::log_notice("the job database can be written again");
    core_.mark_saved();
    for (std::size_t at = 0; at < staged.requesters.size(); ++at) {
      reply(staged.requesters[at],
            protocol::Submitted{changes.submissions[at].number, changes.submissions[at].spec.queue,
                                dispatcher::warnings_of(changes.submissions[at])});
      admit(core_, std::move(staged.jobs[at]));
    }
    return;
  }
  for (const dispatcher::PreparedJob& job : staged.jobs) abandon(core_, job);
  if (!std::exchange(save_failure_, saved.error())) node::log_error(state());
  for (const Requester& requester : staged.requesters)
    reply(requester, protocol::Refusal{"Cannot save the job: " + saved.error().message});
  for (auto& [peer, message] : outgoing_) {
    auto* const answer = std::get_if<protocol::Answer>(&message);
    if (auto* const outcomes = answer != nullptr ? std::get_if<protocol::Outcomes>(&answer->reply) : nullptr)
      outcomes->lines.emplace_back(
          false, "That is in force, but a restart now would undo it: " + saved.error().message);
  }
}

void DispatcherService::queue_orders() {
  const auto queue_for_host = [&](dispatcher::AgentMessage order) {
    const auto peer = peer_of_host_.find(order.host);
    if (peer == peer_of_host_.end()) return;
    std::deque<protocol::Message>& orders = peers_.at(peer->second).orders;
    if (orders.empty()) peers_with_orders_.push_back(peer->second);
    orders.push_back(std::move(order.message));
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
        queue_for_host(order);
    }
    return;
  }
  orders_previewed_ = 0;
  for (dispatcher::AgentMessage& order : std::exchange(core_.outbox, {})) queue_for_host(std::move(order));
}

// The peers take turns. Returns false if the time ran out.
bool DispatcherService::send_orders(const dispatcher::HasTime& has_time) {
  for (std::size_t busy = 0; busy < peers_with_orders_.size();) {
    const PeerId peer = peers_with_orders_.front();
    peers_with_orders_.pop_front();
    const auto found = peers_.find(peer);
    if (found == peers_.end() || found->second.orders.empty()) continue;
    std::deque<protocol::Message>& orders = found->second.orders;
    busy = is_ready(peer) ? 0 : busy + 1;
    if (busy > 0 || orders.size() > 1) peers_with_orders_.push_back(peer);
    if (busy > 0) continue;
    protocol::Message order = std::move(orders.front());
    orders.pop_front();
    send_order(peer, std::move(order));
    if (!has_time()) return false;
  }
  return true;
}

void DispatcherService::send_order(PeerId peer, protocol::Message order) {
  if (auto* start = std::get_if<protocol::Start>(&order);
      start != nullptr && start->role == protocol::Start::Role::job) {
    Result<protocol::Payload> payload = store_.payload_of(start->submission.number);
    if (!payload) {
      const protocol::RunEnd end{.reason = payload.error().message, .time = core_.now.time};
      return receive(peer, protocol::RunReport{.run = start->control.run, .end = end});
    }
    start->payload = std::move(*payload);
  }
  send(peer, order);
}

}  // namespace nodeward::service
