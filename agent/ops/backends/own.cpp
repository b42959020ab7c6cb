// nodeward's own dispatcher, through this node's agent.
#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::backends {
namespace {

constexpr std::chrono::hours kNever{24 * 365 * 100};

// Succeeds only if every line of the reply reports success.
Result<> require_success(const Environment& environment, const protocol::Request& request) {
  for (const auto& [succeeded, text] : NW_TRY(net::ask<protocol::Outcomes>(environment, request)).lines) {
    if (!succeeded) return Error{text};
  }
  return Ok{};
}

HostStatusView view_of(const protocol::HostView& host, const std::string& tag) {
  HostStatusView view{.is_up = host.status != placement::HostStatus::unavailable,
                      .slots = host.slots.value_or(0),
                      .takes_no_jobs = host.slots == 0 || !host.faults.empty()};
  for (const protocol::Close& close : host.closes) {
    if (close.lock == tag) view.has_our_close = true;
    if (close.lock == tag) continue;
    const std::string text = close.lock.starts_with(kTagPrefix)
                                 ? formatted("{}: {}", close.lock, close.comment)
                             : close.comment.empty() ? close.lock
                                                     : close.comment;
    view.other_close = view.other_close ? formatted("{}; {}", *view.other_close, text) : text;
  }
  return view;
}

class OwnRemoteStep final : public RemoteStep {
 public:
  OwnRemoteStep(Environment environment, protocol::JobId job, protocol::GetFile output)
      : environment_(std::move(environment)), job_(job), output_(std::move(output)) {}

  std::optional<RemoteReply> poll() override {
    const auto jobs = net::list_jobs(environment_, {.filter = {.ids = {job_}}});
    if (!jobs) return std::nullopt;  // the job outlives a restart of the dispatcher
    if (jobs->empty()) return RemoteReply{.output = "its job has been forgotten"};
    const protocol::JobView& view = jobs->front();
    if (view.status == protocol::JobStatus::out_of_reach)
      return RemoteReply{.output = "the host is unavailable"};
    if (!view.job.is_finished()) return std::nullopt;
    const std::string output = net::ask<protocol::Text>(environment_, output_).value_or({}).text;
    return RemoteReply{view.job.exit_code, view.job.exit_reason.empty() ? output : view.job.exit_reason};
  }

 private:
  Environment environment_;
  protocol::JobId job_;
  protocol::GetFile output_;
};

class Own final : public Scheduler {
 public:
  explicit Own(Environment environment) : environment_(std::move(environment)) {}

  Result<placement::Snapshot> snapshot() override {
    return protocol::parse_snapshot(
        NW_TRY(net::ask<protocol::Text>(environment_, protocol::TakeSnapshot{})).text);
  }

  Result<Survey> survey(const std::string& tag) override {
    const protocol::ClusterView cluster = NW_TRY(describe());
    const std::vector<protocol::JobStatus> started{
        protocol::JobStatus::running, protocol::JobStatus::preempted, protocol::JobStatus::stopped,
        protocol::JobStatus::out_of_reach};
    std::map<protocol::JobId, OtherJob> others;
    for (const protocol::JobView& job : NW_TRY(list({.user = "all", .statuses = started})))
      others[job.job.id] = {
          to_string(job.job.id), job.submission.owner.account.name, std::string{word_for(job.status)},
          job.status == protocol::JobStatus::stopped || job.status == protocol::JobStatus::preempted};

    Survey survey;
    for (const protocol::HostView& host : cluster.hosts) survey[host.name] = view_of(host, tag);
    std::vector<protocol::JobId> ours;
    for (const protocol::JobView& job : NW_TRY(list({.name = tag + ".*"}))) {
      const protocol::JobSpec& spec = job.submission.spec;
      if (!spec.yields) continue;
      ours.push_back(job.job.id);
      if (!job.job.is_finished())
        survey[spec.hosts].tagged.push_back(
            {to_string(job.job.id), !spec.begin, job.job.state == protocol::Job::State::started});
    }
    for (const protocol::HostView& host : cluster.hosts) {
      for (const protocol::JobId& job : host.jobs) {
        if (!std::ranges::binary_search(ours, job)) survey[host.name].jobs.push_back(others[job]);
      }
    }
    return survey;
  }

  Result<HostGroups> groups() override {
    HostGroups found;
    for (const protocol::GroupView& group : NW_TRY(describe()).groups)
      found.push_back({group.name, group.type, group.hosts});
    return found;
  }

  Result<std::vector<std::string>> hosts_of(const std::string& job) override {
    const std::vector<protocol::JobView> jobs = NW_TRY(list({.ids = {NW_TRY(protocol::parse_job_id(job))}}));
    if (jobs.empty()) return fail("it knows no job {}", job);
    std::vector<std::string> hosts;
    for (const protocol::JobView& view : jobs) {
      for (const auto& share : view.job.shares) {
        if (!contains(hosts, share.host)) hosts.push_back(share.host);
      }
    }
    return hosts;
  }

  Result<std::vector<Target>> list_holds() override {
    std::vector<Target> holds;
    for (const protocol::JobView& job :
         NW_TRY(list({.user = "all", .name = formatted("{}*.hold", kTagPrefix)}))) {
      const protocol::JobSpec& spec = job.submission.spec;
      if (!job.job.is_finished()) holds.push_back({spec.hosts, spec.name.substr(0, spec.name.find('.'))});
    }
    return holds;
  }

  // Our jobs can use any queue, and ignore its closes and its host list.
  Result<Terms> terms(const std::string& queue, std::span<const std::string> /*hosts*/,
                      bool /*waits_for_gaps*/) override {
    std::vector<protocol::QueueView> queues = NW_TRY(describe()).queues;
    std::erase_if(queues,
                  [&](const protocol::QueueView& each) { return !queue.empty() && each.name != queue; });
    if (queues.empty()) return fail("there is no queue {}", quote(queue));
    const auto best = std::ranges::min_element(queues, {}, [](const protocol::QueueView& each) {
      return std::pair{!each.is_active, each.priority};
    });
    return Terms{.queue = best->name, .closes_have_owners = true, .delivers_files = true};
  }

  Result<> hold(const Target& target, int /*slots*/, std::chrono::seconds time) override {
    NW_TRY(submit(target, {.name = target.tag + ".hold"}, formatted("exec sleep {}", time.count())));
    return Ok{};
  }

  Result<> withdraw(const std::string& job) override {
    return require_success(environment_,
                           protocol::SignalJobs{.filter = {.ids = {NW_TRY(protocol::parse_job_id(job))}}});
  }

  Result<> close(const Target& target, const std::string& reason) override {
    return require_success(
        environment_,
        protocol::SetGate{.names = target.host, .closes = true, .comment = reason, .lock = target.tag});
  }

  Result<> open(const Target& target) override {
    return require_success(environment_, protocol::SetGate{.names = target.host, .lock = target.tag});
  }

  Result<std::string> deliver(const Target& target, const std::string& path) override {
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file) return fail_errno("{}", printable(path));
    for (protocol::PutFile piece{target.host, "maintenance.tar"};; piece.offset += piece.bytes.size()) {
      piece.bytes.resize(kMiB);
      const ssize_t count = ::read(file.get(), piece.bytes.data(), piece.bytes.size());
      if (count < 0) return fail_errno("{}", printable(path));
      piece.bytes.resize(static_cast<std::size_t>(count));
      const protocol::Text there = NW_TRY(net::ask<protocol::Text>(environment_, piece));
      if (count == 0) return there.text;
    }
  }

  Result<std::unique_ptr<RemoteStep>> send(const Target& target, const std::string& program,
                                           const std::string& /*reply_path*/) override {
    const protocol::GetFile output{target.host, "maintenance.reply"};
    const std::string path = shell_word(
        NW_TRY(net::ask<protocol::Text>(environment_, protocol::PutFile{output.host, output.name})).text);
    // It can start only by force, even if we die before we have forced it.
    const protocol::JobSpec spec{.name = target.tag + ".errand", .begin = protocol::time_now() + kNever};
    // A new file, because a remote step that a dead controller sent may still have the old one open.
    const protocol::JobId job =
        NW_TRY(submit(target, spec, formatted("rm {0} && exec >{0} 2>&1\n{1}", path, program)));
    NW_TRY(require_success(environment_, protocol::ForceJob{job, target.host}));
    return std::unique_ptr<RemoteStep>{std::make_unique<OwnRemoteStep>(environment_, job, output)};
  }

 private:
  Result<protocol::ClusterView> describe() const {
    return net::ask<protocol::ClusterView>(environment_, protocol::DescribeCluster{});
  }

  Result<std::vector<protocol::JobView>> list(const protocol::JobFilter& filter) const {
    return net::list_jobs(environment_, {.filter = filter});
  }

  Result<protocol::JobId> submit(const Target& target, protocol::JobSpec spec,
                                 const std::string& script) const {
    spec.command = "nodeward maintain";
    spec.queue = target.queue;
    spec.hosts = target.host;
    spec.requirements = {"select[type==any]"};
    spec.yields = true;
    spec.submit_directory = "/";
    spec.output = {"/dev/null"};
    spec.wants_report = false;
    const protocol::Submit request{spec, {script, true, environment_.entries()}};
    return protocol::JobId{NW_TRY(net::ask<protocol::Submitted>(environment_, request)).number};
  }

  Environment environment_;
};

}  // namespace

std::unique_ptr<Scheduler> make_own(const Access& access) {
  return std::make_unique<Own>(access.runner.environment);
}

}  // namespace nodeward::backends
