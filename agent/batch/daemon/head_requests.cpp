// Which part of the dispatcher serves each request.
#include "agent/batch/daemon/head.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/commands.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"

namespace nodeward::daemon {
namespace {

using Served = Result<std::optional<wire::Reply>>;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

template <typename T>
Served at_once(Result<T> outcome) {
  if (!outcome) return outcome.error();
  return std::optional<wire::Reply>{std::move(*outcome)};
}

Served later() { return std::optional<wire::Reply>{}; }

}  // namespace

Served Head::serve(const Asker& asker, wire::Question& question) {
  const wire::Caller& caller = question.caller;
  if (!core_.identity.is_shared && caller.account.uid != core_.identity.owner)
    return fail("This cluster's dispatcher serves only uid {}", core_.identity.owner);
  const auto relay_task = [&](const wire::TaskName& task, bool starts_it) -> Served {
    question.task = NW_TRY(permit_task(core_, caller, task, starts_it));
    return relay(asker, question, task.host);
  };
  const Overloaded handlers{
      [&](wire::Submit& request) -> Served {
        staged_.submissions.push_back(NW_TRY(prepare(core_, caller, std::move(request.spec), staged_.jobs)));
        staged_.payloads.push_back(std::move(request.payload));
        staged_.askers.push_back(asker);
        return later();
      },
      [&](wire::AwaitJob& request) {
        waiters_[asker] = request;
        return later();
      },
      [&](wire::ListJobs& request) { return at_once(list_jobs(core_, caller, request)); },
      [&](wire::SignalJobs& request) { return at_once(signal_jobs(core_, caller, request)); },
      [&](wire::ForceJob& request) { return at_once(force_job(core_, caller, request)); },
      [&](wire::DescribeCluster& request) { return at_once(describe_cluster(core_, request)); },
      [&](wire::TakeSnapshot&) { return at_once<wire::Text>(wire::Text{to_json(core_.hosts.live)}); },
      [&](wire::SetGate& request) { return at_once(set_gate(core_, caller, request)); },
      [&](wire::ListGateEvents& request) { return at_once(list_gate_events(core_, request)); },
      [&](wire::Reconfigure& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return at_once(reconfigure(request));
      },
      [&](wire::StartTask& request) { return relay_task(request.task, true); },
      [&](wire::ReadTask& request) { return relay_task(request.task, false); },
      [&](wire::PutFile& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return relay(asker, question, request.host);
      },
      [&](wire::GetFile& request) -> Served {
        NW_TRY(check_administrator(core_, caller));
        return relay(asker, question, request.host);
      },
  };
  return std::visit(handlers, question.request);
}

Served Head::relay(const Asker& asker, wire::Question& question, const std::string& host) {
  const auto known = core_.hosts.find(host);
  const auto peer = known ? peer_of_host_.find(core_.hosts.names()[*known]) : peer_of_host_.end();
  if (peer == peer_of_host_.end()) return Error{formatted("Host {} is unavailable", host), EAGAIN};
  question.ticket = ++last_id_;
  relays_[question.ticket] = {asker, peer->second};
  outgoing_.emplace_back(peer->second, std::move(question));
  return later();
}

}  // namespace nodeward::daemon
