// The state machine against a simulated cluster that loses actions and kills the controller at random.
#include <gtest/gtest.h>

#include <random>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_list.hpp"
#include "agent/ops/backends/lsf_output.hpp"
#include "agent/ops/maintenance/record.hpp"
#include "agent/ops/maintenance/state_machine.hpp"
#include "agent/ops/maintenance/store.hpp"
#include "tests/support/support.hpp"

namespace nodeward::maintenance {
namespace {

using namespace std::chrono_literals;

struct SimulatedHost {
  backends::HostStatusView view{.is_up = true, .slots = 2};
  bool script_fails = false;
  int scripts = 0;  // attempts that reached the script
  int last_attempt = 0;
  bool is_unchecked = false;
};

class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed), hosts_(2 + seed % 7) {
    rollout_.plan.max_out = 1 + static_cast<int>(seed % 3);
    rollout_.plan.max_failures = 100;
    rollout_.plan.reboots = seed % 2 == 0;
    if (seed % 5 == 0) rollout_.plan.deadline = 100;
    for (SimulatedHost& host : hosts_) {
      host.script_fails = one_in(6);
      rollout_.hosts.push_back({formatted("h{}", rollout_.hosts.size())});
    }
  }

  void run() {
    for (int round = 0; round < 5000 && !rollout_.is_over(); ++round) {
      backends::Survey survey;
      for (std::size_t place = 0; place < hosts_.size(); ++place) {
        live(hosts_[place].view);
        survey[rollout_.hosts[place].host] = hosts_[place].view;
      }
      if (one_in(40)) static_cast<void>(rollout_.pause());
      if (one_in(10)) rollout_.resume();
      const auto actions =
          machine_.advance(rollout_, survey, std::exchange(outcomes_, {}), {TimePoint{round * 1s}, round});
      ASSERT_LE(rollout_.count_out(), rollout_.count(Step::done) == 0 ? 1 : rollout_.plan.max_out);
      take_until_killed(actions);
    }
    for (std::size_t place = 0; place < hosts_.size(); ++place) {
      const SimulatedHost& host = hosts_[place];
      ASSERT_EQ(to_string(rollout_.hosts[place].step), host.script_fails ? "failed" : "done");
      ASSERT_EQ(host.scripts, 1);
      ASSERT_EQ(host.view.has_our_close, host.script_fails);
    }
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }

  // Users' jobs come, also between a survey and a close, and go. A hold starts on an empty host.
  void live(backends::HostStatusView& view) {
    if (!view.jobs.empty() && one_in(4)) view.jobs.pop_back();
    const bool is_held = !view.tagged.empty() && view.tagged.front().has_started;
    if (view.has_our_close) return;
    if (one_in(is_held ? 20 : 6)) view.jobs.push_back({"1", "user", "RUN", one_in(4)});
    if (!view.tagged.empty() && view.jobs.empty()) view.tagged.front().has_started = true;
  }

  void take_until_killed(const std::vector<Action>& actions) {
    for (const Action& action : actions) {
      if (one_in(15)) break;
      take(action);
      if (&action == &actions.back() && !one_in(15)) return;
    }
    if (actions.empty()) return;
    machine_ = StateMachine{1s};
    outcomes_.clear();
    rollout_ = *parse_record(to_record(rollout_));
  }

  void take(const Action& action) {
    SimulatedHost& host = hosts_[action.host];
    switch (action.kind) {
      case Action::Kind::hold:
        host.view.tagged.push_back({"2", true});
        break;
      case Action::Kind::withdraw:
        host.view.tagged.clear();
        break;
      case Action::Kind::close:
        live(host.view);
        host.view.has_our_close = true;
        break;
      case Action::Kind::open:
        ASSERT_FALSE(host.is_unchecked);
        host.view.has_our_close = false;
        break;
      case Action::Kind::remote_step:
        run_remote_step(action.host);
    }
  }

  void run_remote_step(std::size_t place) {
    SimulatedHost& host = hosts_[place];
    const HostProgress& progress = rollout_.hosts[place];
    ASSERT_TRUE(host.view.has_our_close && host.view.jobs.empty());
    Verdict verdict = one_in(3) ? Verdict::not_yet : Verdict::passed;
    if (progress.step == Step::script) {
      if (std::exchange(host.last_attempt, progress.attempt) != progress.attempt) ++host.scripts;
      host.is_unchecked = true;
      if (host.script_fails) verdict = Verdict::failed;
    }
    if (progress.step == Step::checking && verdict == Verdict::passed) host.is_unchecked = false;
    outcomes_.push_back(
        {Action::Kind::remote_step, place, progress.step, one_in(5) ? Verdict::no_answer : verdict});
  }

  std::mt19937 random_;
  std::vector<SimulatedHost> hosts_;
  Rollout rollout_;
  StateMachine machine_{1s};
  std::vector<Outcome> outcomes_;
};

TEST(Rollout, ServicesEachHostOnceWithinTheCapAndNeverUnderAJob) {
  for (unsigned seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Simulation{seed}.run();
  }
}

TEST(Rollout, LeavesNoEditionOfItsStagedFilesBehind) {
  const TempTree files;
  for (const char* name : {"r/stage.1.tar", "r/stage.2.tar", "r/h1.log"}) files.write(name, "");
  must(RolloutStore{files.root()}.archive({.plan = {.id = "r", .payload = {.edition = 2}}}));
  EXPECT_THAT(list_directory(files.path("r")), ElementsAre("h1.log", "rollout.json"));
}

TEST(HostList, FindsThousandsOfShortNamesAtOnce) {
  std::vector<std::string> known;
  for (int number = 1; number <= 5000; ++number) known.push_back(formatted("node{}.example.org", number));
  const std::clock_t start = std::clock();
  EXPECT_EQ(must(backends::select_hosts("NODE[1-5000]", known)).hosts, known);
  EXPECT_EQ(backends::compress_hosts(known), "node[1-5000].example.org");
  EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC);
  EXPECT_THAT(must(backends::select_hosts("node500? ~node5", known)).hosts,
              ElementsAre("node5000.example.org"));
  EXPECT_FALSE(backends::select_hosts("node1.elsewhere.org", known));
}

TEST(HostList, IsWrittenAsItIsRead) {
  const std::vector<std::string> hosts{"n10",     "n08", "n09", "n12",  "head", "n",
                                       "gpu7-ib", "m9",  "m10", "r1n1", "r2n1"};
  const std::string list = backends::compress_hosts(hosts);
  EXPECT_EQ(list, "gpu7-ib,head,m[9-10],n,n[08-10,12],r1n1,r2n1");
  EXPECT_THAT(must(backends::expand_hosts(list)), testing::UnorderedElementsAreArray(hosts));
}

TEST(HostList, RacksAreTheUnitsOrElseTheSmallestGroups) {
  backends::HostGroups all{{"hall", "", {"a", "b", "c"}}, {"g1", "", {"a", "b"}}, {"g2", "", {"c"}}};
  const std::vector<std::string> known{"a", "b", "c"};
  const auto racks = [&](std::string_view list) {
    std::string text;
    for (const auto& rack : racks_among(all, must(backends::select_hosts(list, known, [&] { return all; }))))
      text += formatted("{}={} ", rack.name, join(rack.hosts, ""));
    return text;
  };
  EXPECT_EQ(racks("hall ~b"), "g1=a g2=c ");
  all.push_back({"e1", "enclosure", {"a"}});
  EXPECT_EQ(racks("all"), "e1=a ");
  all.push_back({"r1", "Rack", {"a", "c"}});
  EXPECT_EQ(racks("g[1-2]"), "r1=ac g1=ab g2=c ");
}

TEST(ProgramRunner, EndsACommandAtItsTimeLimit) {
  const auto output = ProgramRunner{{}, 50ms}.output_of({"sleep", "600"});
  ASSERT_FALSE(output);
  EXPECT_EQ(output.error().message, "sleep did not answer within 0.05 s");
}

TEST(LsfOutput, ReadsAStatusWhereverItsLineBreaks) {
  const std::string text =
      "Job <7>, User <root>, Status <EXIT>, Command <x>\n2030: Submitted from host <a>\n2030: Exited with "
      "exit code 73.";
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string broken = text.substr(0, at) + "\n" + std::string(26, ' ') + text.substr(at);
    EXPECT_EQ(must(backends::lsf::parse_fate(broken)).exit_status, 73) << broken;
  }
}

TEST(LsfOutput, ReadsAFoldedHistoryAndNotTheJobsOwnText) {
  const auto fate = backends::lsf::parse_fate(
      "Job <7>, User <root>, Sta\n"
      "                     tus <EXIT>, Command <echo : Exited with exit code 70.>\n"
      "Fri Dec 25 05:26:32: Submitted from host <a>, CWD </>;\n"
      "Fri Dec 25 05:26:40: Exited with exit code 7\n"
      "                     3. The CPU time used is 0.0 seconds.\n");
  ASSERT_TRUE(fate);
  EXPECT_EQ(fate->exit_status, 73);
}

}  // namespace
}  // namespace nodeward::maintenance
