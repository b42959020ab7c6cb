// Slurm, through its commands. It starts no job on a drained node, so remote steps go by a remote command
// such as ssh.
#include <unistd.h>

#include "agent/base/text.hpp"
#include "agent/ops/backends/scheduler.hpp"
#include "agent/ops/backends/slurm_node.hpp"
#include "agent/ops/backends/slurm_output.hpp"
#include "agent/ops/backends/snapshots.hpp"
#include "collectors/uptime.hpp"

namespace nodeward::backends {
namespace {

constexpr double kClockSlackSeconds = 30;
constexpr int kProbeAnswer = 42;
constexpr std::size_t kProbedHosts = 3;

class ShellRemoteStep final : public RemoteStep {
 public:
  explicit ShellRemoteStep(std::unique_ptr<BackgroundProgram> process) : process_(std::move(process)) {}

  std::optional<RemoteReply> poll() override {
    const auto exit = process_->poll();
    if (!exit) return RemoteReply{.output = exit.error().message};
    if (!*exit) return std::nullopt;
    // ssh's own remarks, such as a banner, must not follow the program's last line.
    return RemoteReply{(*exit)->status, (*exit)->errors + (*exit)->output};
  }

 private:
  std::unique_ptr<BackgroundProgram> process_;
};

class Slurm final : public Scheduler {
 public:
  explicit Slurm(const Access& access)
      : runner_(access.runner), remote_command_(access.remote_command), warn_(access.warn) {}

  Result<placement::Snapshot> snapshot() override { return slurm_snapshot(runner_, warn_); }

  // Nodes are read before jobs. Once a node is seen to be drained, the later list of jobs has all of that
  // node's jobs.
  Result<Survey> survey(const std::string& tag) override {
    nodes_ = NW_TRY(slurm::list_nodes(runner_));
    const auto jobs = NW_TRY(slurm::list_jobs(runner_, {"--states=R,S,ST,CG,CF,RS,SI,SO"}));
    const auto holds =
        NW_TRY(slurm::list_jobs(runner_, {formatted("--user={}", ::geteuid()), "--name=" + tag}));
    Survey survey;
    for (const slurm::Node& node : nodes_) {
      HostStatusView& view = survey[node.name] = {.is_up = node.responds, .slots = node.cpus};
      view.has_our_close = node.is_closed && node.reason.find(tag) != std::string::npos;
      view.takes_no_jobs = node.is_closed && node.reason.starts_with(slurm::kHealthMark);
      if (node.is_closed && !view.has_our_close && !view.takes_no_jobs) view.other_close = node.reason;
    }
    for (const slurm::ListedJob& hold : holds) {
      for (const std::string& node : hold.nodes)
        survey[node].tagged.push_back({hold.id, true, hold.state != "PENDING"});
    }
    for (const slurm::ListedJob& job : jobs) {
      if (std::ranges::find(holds, job.id, &slurm::ListedJob::id) != holds.end()) continue;
      for (const std::string& node : job.nodes)
        survey[node].jobs.push_back({job.id, job.user, job.state, job.state == "SUSPENDED"});
    }
    for (const slurm::Node& node : nodes_) {
      HostStatusView& view = survey[node.name];
      if (node.allocated_cpus > 0 && view.jobs.empty() && view.tagged.empty()) view.jobs.emplace_back();
    }
    return survey;
  }

  Result<Terms> terms(const std::string& queue, std::span<const std::string> hosts,
                      bool /*waits_for_gaps*/) override {
    nodes_ = NW_TRY(slurm::list_nodes(runner_));
    for (const std::string& host : hosts) NW_TRY(partition_for(host, queue));
    NW_TRY(probe(hosts));
    // Which QOS may preempt which is more than we can see from here.
    const bool by_qos = NW_TRY(slurm::read_parameter(runner_, "PreemptType")) == "preempt/qos";
    return Terms{.queue = queue, .holds_may_preempt = by_qos};
  }

  // Partitions stand for host groups, and the lowest switches for compute units.
  Result<HostGroups> groups() override {
    std::map<std::string, std::vector<std::string>> partitions;
    for (const slurm::Node& node : NW_TRY(slurm::list_nodes(runner_))) {
      for (const auto& [tier, name] : node.partitions) partitions[name].push_back(node.name);
    }
    HostGroups found;
    for (const auto& [name, nodes] : partitions) found.push_back({name, "", nodes});
    for (const slurm::Switch& each : NW_TRY(slurm::list_switches(runner_, warn_))) {
      if (each.level == 0) found.push_back({each.name, "switch", each.members});
    }
    return found;
  }

  // squeue forgets a job minutes after its end, and sacct needs a database.
  Result<std::vector<std::string>> hosts_of(const std::string& job) override {
    Result<std::string> text =
        runner_.output_of({"squeue", "--noheader", "--states=all", "--format=%N.", "--jobs=" + job});
    if (!text || trim(*text).empty())
      text = runner_.output_of(
          {"sacct", "--noheader", "--parsable2", "--allocations", "--format=NodeList", "--jobs=" + job});
    const std::string list = NW_TRY(text);
    if (trim(list).empty()) return fail("it knows no job {}", job);
    std::string_view first = std::string_view{list}.substr(0, list.find('\n'));
    if (first.ends_with('.')) first.remove_suffix(1);
    return expand_hosts(first.starts_with("None ") ? "" : first);
  }

  Result<std::vector<Target>> list_holds() override {
    std::vector<Target> holds;
    const std::string text = NW_TRY(runner_.output_of({"squeue", "--all", "--noheader", "--format=%n %j"}));
    for (const std::string_view line : split(text, '\n')) {
      const std::vector<std::string_view> cells = words(line);
      if (cells.size() == 2 && cells[1].starts_with(kTagPrefix))
        holds.push_back({std::string{cells[0]}, std::string{cells[1]}});
    }
    return holds;
  }

  // The hold has the lowest priority, so it keeps no node from another job.
  Result<> hold(const Target& target, int /*slots*/, std::chrono::seconds time) override {
    const std::string partition = NW_TRY(partition_for(target.host, target.queue));
    const Argv argv{"sbatch",
                    "--parsable",
                    "--exclusive",
                    "--nodes=1",
                    "--no-requeue",
                    "--priority=1",
                    "--output=/dev/null",
                    formatted("--time={}", time.count() / 60 + 1),
                    "--job-name=" + target.tag,
                    "--partition=" + partition,
                    "--nodelist=" + target.host};
    const std::string reply =
        NW_TRY(runner_.output_of(argv, formatted("#!/bin/sh\nsleep {}\n", time.count())));
    if (reply.empty() || !is_digit(reply.front())) return fail("sbatch: cannot understand {}", quote(reply));
    return Ok{};
  }

  Result<> withdraw(const std::string& job) override { return runner_.order({"scancel", job}); }

  Result<> close(const Target& target, const std::string& reason) override {
    return drain(target.host,
                 formatted("{}: {}{}", target.tag, reason,
                           was_sick(target.host) ? formatted(" ({}was sick)", slurm::kHealthMark) : ""));
  }

  Result<> open(const Target& target) override {
    NW_TRY(check_registered(target.host));
    // The health check gets its drain back, and lifts it when the node is sound.
    if (was_sick(target.host)) {
      const std::string reason = formatted("{}serviced, and not yet checked", slurm::kHealthMark);
      // Slurm takes the reboot for a crash, and unless ReturnToService is 2 it sets the node down.
      return find(target.host)->state.has("down") ? drain_afresh(target, reason) : drain(target.host, reason);
    }
    return runner_.order({"scontrol", "update", "nodename=" + target.host, "state=resume"});
  }

  // Power saving switches off a node that has had no job for SuspendTime, even if it is drained.
  Duration keep_awake(const std::string& tag, std::span<const std::string> hosts) override {
    if (!suspend_time_) suspend_time_ = slurm::read_suspend_time(runner_);
    if (!suspend_time_ || !*suspend_time_) return Duration::max();
    const Duration period = **suspend_time_ / 3;
    std::erase_if(kept_awake_, [&](const auto& entry) { return !contains(hosts, entry.first); });
    for (const std::string& host : hosts) {
      const slurm::Node* const node = find(host);
      // Slurm 25.11 keeps the reason of a node that has been opened.
      if (node == nullptr || !node->is_closed || node->reason.find(tag) == std::string::npos) continue;
      if (!node->state.has("idle down") || node->state.has("powered_down powering_down powering_up"))
        continue;
      if (kept_awake_.contains(host) && Clock::now() - kept_awake_[host] < period) continue;
      const Result<> kept = drain_afresh({host, tag}, node->reason);
      if (kept) kept_awake_[host] = Clock::now();
      if (!kept) warn_(formatted("{} may be switched off: {}", host, kept.error().message));
    }
    return period;
  }

  Result<std::unique_ptr<RemoteStep>> send(const Target& target, const std::string& program,
                                           const std::string& /*reply_path*/) override {
    auto process = NW_TRY(BackgroundProgram::start(shell_on(target.host), runner_.environment, program));
    return std::unique_ptr<RemoteStep>{std::make_unique<ShellRemoteStep>(std::move(process))};
  }

  Result<ProgramResult> run_now(const std::string& host, const std::string& program) override {
    return ProgramRunner{runner_.environment, kRunNowLimit}.run(shell_on(host), program);
  }

 private:
  [[nodiscard]] const slurm::Node* find(const std::string& host) const {
    const auto node = std::ranges::find(nodes_, host, &slurm::Node::name);
    return node == nodes_.end() ? nullptr : &*node;
  }

  [[nodiscard]] bool was_sick(const std::string& host) const {
    const slurm::Node* const node = find(host);
    return node != nullptr && node->is_closed && node->reason.find(slurm::kHealthMark) != std::string::npos;
  }

  Result<> drain(const std::string& host, const std::string& reason) const {
    return runner_.order({"scontrol", "update", "nodename=" + host, "state=drain", "reason=" + reason});
  }

  // Clears DOWN, and starts the node's idle time again. Slurm does neither without lifting the drain, so a
  // reservation keeps jobs off for that moment, even if we die in it.
  Result<> drain_afresh(const Target& target, const std::string& reason) const {
    const std::string name = formatted("reservationname={}-{}", target.tag, target.host);
    static_cast<void>(runner_.order({"scontrol", "delete", name}));
    NW_TRY(runner_.order({"scontrol", "create", name, "nodes=" + target.host, "users=root", "starttime=now",
                          "duration=10", "flags=maint,ignore_jobs,overlap"}));
    const slurm::NodeRecord node = NW_TRY(slurm::read_node(runner_, target.host));
    if (node.reason.find(target.tag) != std::string::npos && !node.needs_its_drain) {
      NW_TRY(runner_.order({"scontrol", "update", "nodename=" + target.host, "state=idle"}));
      NW_TRY(drain(target.host, reason));
    }
    return runner_.order({"scontrol", "delete", name});
  }

  [[nodiscard]] Argv shell_on(const std::string& host) const {
    Argv argv;
    for (const std::string& word : remote_command_) argv.push_back(replace_all(word, "%h", host));
    if (argv == remote_command_) argv.push_back(host);
    argv.emplace_back("/bin/sh");
    return argv;
  }

  // Slurm takes a late report of a reboot for a crash: it sets the node down and ends its jobs.
  Result<> check_registered(const std::string& host) const {
    const std::string text = runner_.output_of(shell_on(host), "cat /proc/uptime\n").value_or("");
    const auto uptime = collectors::parse_uptime_seconds(text);
    const auto known_boot = NW_TRY(slurm::read_boot_time(runner_, host));
    if (!uptime || !known_boot ||
        static_cast<double>(std::time(nullptr) - *known_boot) < *uptime + kClockSlackSeconds)
      return Ok{};
    return Error{"slurmd has not reported since the reboot", EAGAIN};
  }

  // So that a remote command that cannot work is found before any node is drained.
  Result<> probe(std::span<const std::string> hosts) const {
    Result<> outcome = Ok{};
    for (const std::string& host : hosts.first(std::min(hosts.size(), kProbedHosts))) {
      const Argv argv = shell_on(host);
      const Result<ProgramResult> exit = runner_.run(argv, formatted("exit {}\n", kProbeAnswer));
      if (exit && exit->status == kProbeAnswer) return Ok{};
      outcome = fail("cannot run a shell by {}: {}; MAINTAIN_REMOTE_COMMAND sets another way",
                     printable(join(argv, " ")), exit ? exit->complaint() : exit.error().message);
    }
    return outcome;
  }

  // A pending job in a higher tier keeps the node from the lower ones, and may preempt their jobs.
  Result<std::string> partition_for(const std::string& host, const std::string& queue) const {
    const slurm::Node* const node = find(host);
    if (node == nullptr) return fail("Slurm has no node {}", quote(host));
    const auto& [lowest_tier, lowest] = node->partitions.front();
    if (queue.empty()) return lowest;
    const auto chosen = std::ranges::find(node->partitions, queue, &std::pair<int, std::string>::second);
    if (chosen == node->partitions.end()) return fail("{} is not in partition {}", host, quote(queue));
    if (chosen->first == lowest_tier) return queue;
    return fail("partition {} outranks {} on {}, and could preempt its jobs", quote(queue), quote(lowest),
                host);
  }

  ProgramRunner runner_;
  Argv remote_command_;
  Warn warn_;
  std::vector<slurm::Node> nodes_;  // as last seen
  Result<std::optional<Duration>> suspend_time_ = Error{"not asked yet"};
  std::map<std::string, TimePoint> kept_awake_;
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm(const Access& access) { return std::make_unique<Slurm>(access); }

}  // namespace nodeward::backends
