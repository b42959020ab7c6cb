// The dispatcher's core under seeded random events: submissions, ends, signals, lost messages, partitions,
// reboots, and crashes of its own. The invariants are checked after every step.
#include <deque>
#include <random>

#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/commands.hpp"
#include "agent/batch/dispatcher/events.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/signalling.hpp"
#include "agent/batch/dispatcher/store.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "agent/lsf/config/load.hpp"
#include "tests/support/support.hpp"

namespace nodeward::dispatcher {
namespace {

using State = Job::State;
using DesiredState = protocol::Control::DesiredState;

constexpr int kSlotsEach = 4;
constexpr double kLicences = 3;

protocol::Caller root() { return {{.name = "root"}, "h0"}; }

config::Cluster test_cluster() {
  const TempTree files;
  files.write("lsb.hosts",
              "Begin Host\nHOST_NAME MXJ\nh[0-3] 4\nEnd Host\n"
              "Begin ComputeUnit\nNAME MEMBER TYPE\nu0 (h0 h1) rack\nu1 (h2 h3) rack\nEnd ComputeUnit\n");
  files.write("lsb.params", "Begin Parameters\nCOMPUTE_UNIT_TYPES=rack\nCLEAN_PERIOD=200\nEnd Parameters\n");
  files.write("lsb.queues",
              "Begin Queue\nQUEUE_NAME=low\nPRIORITY=1\nEXCLUSIVE=CU[rack]\nEnd Queue\n"
              "Begin Queue\nQUEUE_NAME=high\nPRIORITY=9\nPREEMPTION=PREEMPTIVE\nEnd Queue\n");
  files.write("lsf.shared", "Begin Resource\nRESOURCENAME TYPE INCREASING\nlic Numeric N\nEnd Resource\n");
  files.write("lsf.cluster.c", "Begin ResourceMap\nRESOURCENAME LOCATION\nlic (3@[all])\nEnd ResourceMap\n");
  return must(config::load_cluster(files.root(), [](std::string_view) {}));
}

struct FakeAgent {
  struct Run {
    bool is_job = false;
    DesiredState desired_state = DesiredState::run;
    std::optional<protocol::RunEnd> end;
  };

  std::string name;
  int boots = 0;
  bool is_linked = false;
  std::deque<protocol::Message> inbox;
  std::map<protocol::RunId, Run> runs;
};

class Simulation {
 public:
  Simulation(unsigned seed, config::Cluster cluster, std::string machine)
      : chance_(seed),
        cluster_(std::move(cluster)),
        machine_(std::move(machine)),
        store_(must(JobStore::open(files_.path("db")))) {
    for (int host = 0; host < 4; ++host) agents_.push_back({.name = formatted("h{}", host)});
    restart();
    for (FakeAgent& agent : agents_) link(agent);
  }

  void step() {
    FakeAgent& agent = agents_[pick(agents_.size())];
    core_->now.time += std::chrono::seconds{pick(5)};
    const std::size_t event = pick(100);
    if (event < 22) submit();
    if (event >= 22 && event < 48) deliver(agent, 1 + pick(6));
    if (event >= 48 && event < 76) end_a_run(agent);
    if (event >= 76 && event < 82) signal_a_job();
    if (event >= 82 && event < 85)
      must(set_gate(*core_, root(), {.names = agent.name, .closes = pick(3) == 0}));
    if (event >= 85 && event < 95) link(agent);
    if (event == 95 || event == 96) unlink(agent);
    if (event == 97) reboot(agent);
    if (event == 98) on_reconfigured(*core_, cluster_, false);
    settle(pick(60) == 0);
  }

  // With every fault mended and no new work, every job that can must finish.
  void drain() {
    must(set_gate(*core_, root(), {.names = "all"}));
    signal({.action = protocol::SignalJobs::Action::resume});
    for (int round = 0; round < 2000 && (round < 3 || !core_->jobs.started().empty()); ++round) {
      for (FakeAgent& agent : agents_) {
        link(agent);
        settle(false);
        deliver(agent, SIZE_MAX);
        end_a_run(agent);
      }
      settle(false);
    }
    EXPECT_THAT(core_->jobs.started(), IsEmpty());
    EXPECT_EQ(core_->jobs.classes.size(), 0);
    for (FakeAgent& agent : agents_) {
      deliver(agent, SIZE_MAX);
      EXPECT_EQ(agent.runs.size(), 0) << agent.name;
    }
  }

  std::size_t starts = 0;
  std::size_t preemptions = 0;

 private:
  std::size_t pick(std::size_t count) { return chance_() % count; }

  void restart() {
    const ClockReading now = core_ ? core_->now : ClockReading{Time{std::chrono::hours{500'000}}};
    core_ = std::make_unique<Core>(DispatcherIdentity{"h0"}, cluster_, must(store_.load()), now);
    for (FakeAgent& agent : agents_) agent = {agent.name, agent.boots, false, {}, agent.runs};
  }

  // What the daemon does after each event, unless it is killed first.
  void settle(bool crashes) {
    on_time_passed(*core_);
    while (!schedule(*core_, [&] { return pick(3) != 0; })) {
    }
    check_hosts();
    check_jobs();
    if (crashes) return restart();
    must(store_.commit(core_->unsaved(), {}));
    core_->mark_saved();
    store_.forget(std::exchange(core_->cleaned_jobs, {}));
    if (store_.needs_tidying()) must(store_.tidy([] { return false; }));
    for (AgentMessage& order : std::exchange(core_->outbox, {})) {
      FakeAgent& agent = *std::ranges::find(agents_, order.host, &FakeAgent::name);
      if (agent.is_linked) agent.inbox.push_back(std::move(order.message));
    }
  }

  void submit() {
    const std::vector<std::string> asks{"",
                                        "",
                                        "",
                                        "span[hosts=1]",
                                        "span[ptile=2]",
                                        "affinity[core]",
                                        "rusage[lic=2]",
                                        "rusage[mem=600:duration=1:decay=1]",
                                        "cu[balance]",
                                        "cu[excl]"};
    protocol::JobSpec spec{.queue = pick(4) == 0 ? "high" : "low",
                           .requirements = {asks[pick(asks.size())]},
                           .submit_directory = "/"};
    spec.min_slots = pick(2) == 0 ? 1 : 1 + static_cast<int>(pick(9));
    spec.max_slots = spec.min_slots + static_cast<int>(pick(4) / 3);
    spec.is_exclusive = pick(12) == 0;
    spec.is_rerunnable = pick(4) == 0;
    spec.is_held = pick(20) == 0;
    if (pick(8) == 0)
      std::tie(spec.array, spec.array_limit) = std::pair{std::vector{protocol::IndexRange{1, 4}}, 2};
    if (pick(6) == 0)
      spec.dependency =
          formatted("{}({})", pick(2) == 0 ? "done" : "ended", core_->cluster_record.last_job_number);
    Result<PreparedJob> job = prepare(*core_, root(), spec);
    if (!job) return;
    must(store_.commit({.cluster_record = core_->cluster_record,
                        .submissions = {job->submission},
                        .conditions = core_->changed.conditions},
                       {{}}));
    admit(*core_, std::move(*job));
  }

  // In steps of a few jobs, as the daemon does it.
  void signal(const protocol::SignalJobs& request) {
    Signalling signalling = must(Signalling::start(*core_, root(), request));
    while (!signalling.advance(*core_, [&] { return pick(3) != 0; })) schedule(*core_);
  }

  void signal_a_job() {
    const auto number = core_->cluster_record.last_job_number - static_cast<std::int64_t>(pick(10));
    const auto action = static_cast<protocol::SignalJobs::Action>(pick(4));
    signal({.filter = {.ids = {{number}}}, .action = action});
  }

  void link(FakeAgent& agent) {
    protocol::Load load{.numbers = {{"mem", 1000}}};
    for (const auto& [run, state] : agent.runs) load.runs.push_back({.run = run, .end = state.end});
    if (std::exchange(agent.is_linked, true)) return on_load(*core_, agent.name, load);
    const protocol::HostFacts facts{
        std::to_string(agent.boots), "spool", {{"maxmem", 1000}}, machine_, {0, 1, 2, 3}, {0}};
    on_host_joined(*core_, {agent.name, facts, load});
  }

  void unlink(FakeAgent& agent) {
    agent.inbox.clear();
    if (std::exchange(agent.is_linked, false)) on_host_lost(*core_, agent.name);
  }

  void reboot(FakeAgent& agent) {
    unlink(agent);
    ++agent.boots;
    agent.runs.clear();  // the worst case: nothing of the spool had reached the disk
  }

  void deliver(FakeAgent& agent, std::size_t maximum) {
    for (; maximum > 0 && !agent.inbox.empty(); --maximum, agent.inbox.pop_front()) {
      const protocol::Message& message = agent.inbox.front();
      if (const auto* start = std::get_if<protocol::Start>(&message)) begin_run(agent, *start);
      if (const auto* release = std::get_if<protocol::Release>(&message)) agent.runs.erase(release->run);
      const auto* const control = std::get_if<protocol::Control>(&message);
      if (control != nullptr && agent.runs.contains(control->run))
        agent.runs[control->run].desired_state = control->desired_state;
    }
  }

  void begin_run(FakeAgent& agent, const protocol::Start& start) {
    const protocol::RunId& run = start.control.run;
    const bool is_job = start.role == protocol::Start::Role::job;
    if (!agent.runs.try_emplace(run, FakeAgent::Run{is_job, start.control.desired_state}).second || !is_job)
      return;
    ++starts;
    EXPECT_TRUE(begun_.insert(run).second) << "a run began twice";
    EXPECT_TRUE(++runs_of_[run.job] == 1 || start.submission.spec.is_rerunnable)
        << to_string(run.job) << " ran twice";
  }

  void end_a_run(FakeAgent& agent) {
    for (auto& [run, state] : agent.runs) {
      if (!state.is_job || state.end || state.desired_state == DesiredState::suspend || pick(3) == 0)
        continue;
      state.end = {.exit_code = run.job.number % 3,
                   .was_told_to_end = state.desired_state != DesiredState::run,
                   .time = core_->now.time};
      if (agent.is_linked) on_run_report(*core_, agent.name, {.run = run, .end = state.end});
      return;
    }
  }

  void check_hosts() {
    double licences = 0;
    std::map<std::string, std::vector<std::pair<const Job*, const protocol::Share*>>> by_host;
    for (const JobId& id : core_->jobs.started()) {
      const Job& job = *core_->jobs.find(id);
      for (const protocol::Share& share : job.shares) by_host[share.host].emplace_back(&job, &share);
      for (const protocol::Reservation& reservation : job.reservations)
        licences += reservation.resource == "lic" ? reservation.amount : 0;
      preemptions += job.is_preempted ? 1 : 0;
    }
    EXPECT_LE(licences, kLicences);
    EXPECT_EQ(core_->hosts.without_held_back().pools.at(0).level.reserved, licences);
    for (std::size_t host = 0; host < core_->hosts.size(); ++host) {
      const auto& jobs_here = by_host[core_->hosts.names()[host]];
      int used = 0;
      IdSet cpus;
      for (const auto& [job, share] : jobs_here) {
        used += job->is_preempted ? 0 : share->slots;
        EXPECT_FALSE(cpus.overlaps(union_of(share->tasks).held())) << "two jobs share a core";
        cpus |= union_of(share->tasks).held();
        const bool is_alone =
            core_->submission_of(job->id).spec.is_exclusive || !job->exclusive_units.empty();
        EXPECT_TRUE(!is_alone || jobs_here.size() == 1) << to_string(job->id) << " is not alone";
      }
      EXPECT_EQ(core_->hosts.unheld(host).free, kSlotsEach - used);
      EXPECT_EQ(core_->hosts[host].jobs_here.size(), jobs_here.size());
    }
  }

  void check_jobs() const {
    std::size_t pending = 0;
    for (const auto& [number, array] : core_->jobs.arrays()) {
      const protocol::JobSpec& spec = array.submission.spec;
      EXPECT_LE(array.count(State::started), spec.array_limit.value_or(1));
      for (const auto& [index, job] : array.jobs) {
        const auto line = core_->jobs.classes.find(array.request_class);
        const bool is_in_line = line != core_->jobs.classes.end() && line->second.jobs.contains(job.id);
        pending += job.state == State::pending ? 1 : 0;
        EXPECT_EQ(is_in_line,
                  job.state == State::pending && !job.is_stopped && array.wait == JobArray::Wait::nothing);
        EXPECT_TRUE(job.state != State::done || number % 3 == 0)
            << to_string(job.id) << " has the wrong status";
      }
    }
    EXPECT_EQ(pending, core_->jobs.pending_count());
    for (const auto& [key, line] : core_->jobs.classes) {
      const Job& first = *core_->jobs.find(*line.jobs.begin());
      if (reason_not_tried(*core_, first)) continue;
      EXPECT_FALSE(place(core_->hosts.live, must(request_of(*core_, core_->submission_of(first.id)))))
          << to_string(first.id) << " waits though it fits";
    }
  }

  std::mt19937 chance_;
  config::Cluster cluster_;
  std::string machine_;
  TempTree files_;
  JobStore store_;
  std::unique_ptr<Core> core_;
  std::vector<FakeAgent> agents_;
  std::set<protocol::RunId> begun_;
  std::map<JobId, int> runs_of_;
};

TEST(Dispatcher, KeepsItsInvariantsUnderRandomEvents) {
  const config::Cluster cluster = test_cluster();
  const std::string machine =
      planner::encode_machine(must(bind::load_machine("pack:1 [numa] core:4 pu:1")), "");
  const char* const wanted = std::getenv("NODEWARD_RUNS");
  const auto seeds = static_cast<unsigned>(wanted != nullptr ? std::stoi(wanted) : 25);
  std::size_t starts = 0;
  std::size_t preemptions = 0;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    Simulation simulation{seed, cluster, machine};
    for (int step = 0; step < 400 && !HasFailure(); ++step) {
      SCOPED_TRACE(formatted("seed {}, step {}", seed, step));
      simulation.step();
    }
    SCOPED_TRACE(formatted("seed {}, draining", seed));
    if (!HasFailure()) simulation.drain();
    starts += simulation.starts;
    preemptions += simulation.preemptions;
  }
  EXPECT_GT(starts, 40 * seeds);
  EXPECT_GT(preemptions, seeds);
}

}  // namespace
}  // namespace nodeward::dispatcher
