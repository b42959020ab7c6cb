// Which part of the dispatcher serves each request.
#include "agent/batch/daemon/dispatcher_service.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/commands.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"

namespace nodeward::daemon {
namespace {

using Served = Result<std::optional<protocol::Reply>>;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

template <typename T>
Served at_once(Result<T> outcome) {
  if (!outcome) return outcome.error();
  return std::optional<protocol::Reply>{std::move(*outcome)};
}

Served later() { return std::optional<protocol::Reply>{}; }

}  // namespace

Served DispatcherService::serve(const Requester& requester, protocol::Question& question) {
  const protocol::Caller& caller = question.caller;
  if (!core_.identity.is_shared && caller.account.uid != core_.identity.owner)
    return fail("This cluster's dispatcher serves only uid {}", core_.identity.owner);
  const auto relay_task = [&](const protocol::TaskName& task, bool starts_it) -> Served {
    question.task = NW_TRY(permit_task(core_, caller, task, starts_it));
    return relay(requester, question, task.host);
  };
  const Overloaded handlers{
      [&](protocol::Submit& request) -> Served {
        staged_.submissions.push_back(NW_TRY(prepare(core_, caller, std::move(request.spec), staged_.jobs)));
        staged_.payloads.push_back(std::move(request.payload));
        staged_.requesters.push_back(requester);
        return later();
      },
      [&](protocol::AwaitJob& request) {
        waiters_[requester] = request;
        return later();
      },
      [&](protocol::ListJobs& request) { return at_once(list_jobs(core_, caller, request)); },
      [&](protocol::SignalJobs& request) { return at_once(signal_jobs(core_, caller, request)); },
      [&](protocol::ForceJob& request) { return at_once(force_job(core_, caller, request)); },
      [&](protocol::DescribeCluster& request) { return at_once(describe_cluster(core_, request)); },
      [&](protocol::TakeSnapshot&) {
        return at_once<protocol::Text>(protocol::Text{protocol::to_json(core_.hosts.live)});
      },
      [&](protocol::SetGate& request) { return at_once(set_gate(core_, caller, request)); },
      [&](protocol::ListGateEvents& request) { return at_once(list_gate_events(core_, request)); },
      [&](protocol::Reconfigure& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return at_once(reconfigure(request));
      },
      [&](protocol::StartTask& request) { return relay_task(request.task, true); },
      [&](protocol::ReadTask& request) { return relay_task(request.task, false); },
      [&](protocol::PutFile& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return relay(requester, question, request.host);
      },
      [&](protocol::GetFile& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return relay(requester, question, request.host);
      },
  };
  return std::visit(handlers, question.request);
}

Served DispatcherService::relay(const Requester& requester, protocol::Question& question,
                                const std::string& host) {
  const auto known = core_.hosts.find(host);
  const auto peer = known ? peer_of_host_.find(core_.hosts.names()[*known]) : peer_of_host_.end();
  if (peer == peer_of_host_.end()) return Error{formatted("Host {} is unavailable", host), EAGAIN};
  NW_TRY(core_.hosts[known.value_or(0)].check_support(protocol::features_needed(question.request)));
  question.ticket = ++last_id_;
  relays_[question.ticket] = {requester, peer->second};
  outgoing_.emplace_back(peer->second, std::move(question));
  return later();
}

}  // namespace nodeward::daemon
