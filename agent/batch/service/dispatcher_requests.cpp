// Which part of the dispatcher serves each request.
#include <sys/statvfs.h>

#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/commands.hpp"
#include "agent/batch/dispatcher/signalling.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/batch/service/dispatcher_service.hpp"

namespace nodeward::service {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

protocol::Refusal refusal_of(const Error& error) { return {error.message, error.code == EAGAIN}; }

std::optional<std::int64_t> free_bytes_at(const std::string& directory) {
  struct statvfs status {};
  if (::statvfs(directory.c_str(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(status.f_bavail * status.f_frsize, INT64_MAX / 8));
}

}  // namespace

void DispatcherService::enqueue(const Requester& requester, protocol::Question question) {
  const uid_t user = question.caller.account.uid;
  const std::size_t kind = question.request.index();
  requests_.add(requester, user, kind,
                [this, requester, question = std::move(question),
                 rest = Step{}](const dispatcher::HasTime& has_time) mutable {
                  if (!rest) {
                    Result<Step> begun = begin(requester, question);
                    if (!begun) reply(requester, refusal_of(begun.error()));
                    rest = std::move(begun).value_or({});
                  }
                  return !rest || rest(has_time);
                });
}

template <typename T>
Result<Step> DispatcherService::answer(const Requester& requester, Result<T> outcome) {
  reply(requester, NW_TRY(std::move(outcome)));
  return Step{};
}

Result<Step> DispatcherService::begin(const Requester& requester, protocol::Question& question) {
  using Begun = Result<Step>;
  const protocol::Caller& caller = question.caller;
  if (!core_.identity.is_shared && caller.account.uid != core_.identity.owner)
    return fail("This cluster's dispatcher serves only uid {}", core_.identity.owner);
  const auto relay_task = [&](const protocol::TaskName& task, bool starts_it) -> Begun {
    question.task = NW_TRY(permit_task(core_, caller, task, starts_it));
    return relay(requester, question, task.host);
  };
  const auto relay_file = [&](const std::string& host) -> Begun {
    NW_TRY(check_administrator(core_, caller));
    return relay(requester, question, host);
  };
  const Overloaded handlers{
      [&](protocol::Submit& request) { return submit(requester, caller, request); },
      [&](protocol::AwaitJob& request) -> Begun {
        waiters_.emplace(request.number, requester);
        answer_waiters(request.number);
        return Step{};
      },
      [&](protocol::ListJobs& request) { return list_jobs(requester, caller, request); },
      [&](protocol::SignalJobs& request) { return signal_jobs(requester, caller, request); },
      [&](protocol::ForceJob& request) { return answer(requester, force_job(core_, caller, request)); },
      [&](protocol::DescribeCluster& request) { return describe(requester, request); },
      [&](protocol::TakeSnapshot&) {
        return answer<protocol::Text>(requester, protocol::Text{protocol::to_json(core_.hosts.live)});
      },
      [&](protocol::SetGate& request) { return answer(requester, set_gate(core_, caller, request)); },
      [&](protocol::ListGateEvents& request) { return answer(requester, list_gate_events(core_, request)); },
      [&](protocol::Reconfigure& request) -> Begun {
        NW_TRY(check_administrator(core_, caller));
        return answer(requester, reconfigure(request));
      },
      [&](protocol::StartTask& request) { return relay_task(request.task, true); },
      [&](protocol::ReadTask& request) { return relay_task(request.task, false); },
      [&](protocol::PutFile& request) { return relay_file(request.host); },
      [&](protocol::GetFile& request) { return relay_file(request.host); },
  };
  return std::visit(handlers, question.request);
}

Result<Step> DispatcherService::submit(const Requester& requester, const protocol::Caller& caller,
                                       protocol::Submit& request) {
  core_.room.free_disk_bytes = free_bytes_at(settings_.directory);
  dispatcher::PreparedJob job =
      NW_TRY(prepare(core_, caller, std::move(request.spec), protocol::encode(request.payload).size()));
  staged_.bytes += job.footprint.memory_bytes + job.footprint.disk_bytes;
  staged_.jobs.push_back(std::move(job));
  staged_.payloads.push_back(std::move(request.payload));
  staged_.requesters.push_back(requester);
  return Step{};
}

Result<Step> DispatcherService::list_jobs(const Requester& requester, const protocol::Caller& caller,
                                          const protocol::ListJobs& request) {
  dispatcher::JobScan scan = NW_TRY(dispatcher::JobScan::start(core_, caller, request.filter, request.after));
  return Step{[this, requester, caller, request, scan = std::move(scan),
               page = dispatcher::JobPage{}](const dispatcher::HasTime& has_time) mutable {
    if (!fill_page(core_, caller, request, scan, page, has_time)) return false;
    reply(requester, std::move(page.list));
    return true;
  }};
}

Result<Step> DispatcherService::signal_jobs(const Requester& requester, const protocol::Caller& caller,
                                            protocol::SignalJobs& request) {
  dispatcher::Signalling signalling =
      NW_TRY(dispatcher::Signalling::start(core_, caller, std::move(request)));
  return Step{
      [this, requester, signalling = std::move(signalling)](const dispatcher::HasTime& has_time) mutable {
        std::optional<Result<protocol::Outcomes>> outcome = signalling.advance(core_, has_time);
        if (outcome)
          reply(requester, *outcome ? protocol::Reply{std::move(**outcome)} : refusal_of(outcome->error()));
        return outcome.has_value();
      }};
}

Result<Step> DispatcherService::describe(const Requester& requester,
                                         const protocol::DescribeCluster& request) {
  Result<protocol::ClusterView> view = describe_cluster(core_, request);
  if (!view || !request.hosts.empty()) return answer(requester, std::move(view));
  return Step{[this, requester, view = std::move(*view)](const dispatcher::HasTime& has_time) mutable {
    if (!add_group_views(core_, view.groups, has_time)) return false;
    reply(requester, std::move(view));
    return true;
  }};
}

Result<Step> DispatcherService::relay(const Requester& requester, protocol::Question& question,
                                      const std::string& host) {
  const auto known = core_.hosts.find(host);
  const auto peer = known ? peer_of_host_.find(core_.hosts.names()[*known]) : peer_of_host_.end();
  if (peer == peer_of_host_.end()) return Error{formatted("Host {} is unavailable", host), EAGAIN};
  if (!is_ready(peer->second)) return Error{formatted("The link to host {} is busy", host), EAGAIN};
  question.ticket = ++last_id_;
  relays_[question.ticket] = {requester, peer->second};
  outgoing_.emplace_back(peer->second, std::move(question));
  return Step{};
}

}  // namespace nodeward::service
