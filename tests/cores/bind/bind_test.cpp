#include "agent/base/text.hpp"
#include "agent/cores/bind/audit.hpp"
#include "agent/cores/bind/claim.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/launcher.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/task_environment.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "tests/support/properties.hpp"

namespace nodeward::bind {
namespace {

using resreq::MemoryPolicy;

RC_GTEST_PROP(IdSet, ReadsBackFromBothOfItsForms,
              (const std::vector<std::pair<std::uint16_t, std::uint8_t>>& runs)) {
  IdSet ids;
  for (const auto& [start, length] : runs) {
    for (int id = start; id < start + length; ++id) ids.add(id % kMaxIds);
  }
  RC_ASSERT(must(IdSet::parse(ids.ranges())) == ids);
  RC_ASSERT(must(IdSet::parse(ids.list())) == ids);
}

TEST(IdSet, RefusesWhatIsNoList) {
  for (const char* bad : {"3-1", "-1", "1,,2", "a", "8192", "0-99999999999", "1--2"})
    EXPECT_FALSE(IdSet::parse(bad)) << bad;
  EXPECT_EQ((IdSet{0, 1, 2, 64, 2000} & IdSet{1, 2, 64}).ranges(), "1-2,64");
}

TEST(TopologyCache, ServesOnlyAWholeCacheOfTheSameState) {
  const planner::Machine machine = must(load_machine("pack:2 numa:2 l3:2 core:3 pu:2"));
  const std::string text = planner::encode_machine(machine, "boot cpus=0-47");
  EXPECT_EQ(planner::decode_machine(text, "boot cpus=0-47"), machine);
  EXPECT_EQ(planner::decode_machine(text, "boot cpus=0-46"), std::nullopt);
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    std::string damaged = text;
    damaged[at] ^= 1;
    EXPECT_EQ(planner::decode_machine(damaged, "boot cpus=0-47"), std::nullopt) << at;
    // Cut before its devices, it is what a stored text may be.
    const auto cut = planner::decode_machine(text.substr(0, at), "boot cpus=0-47");
    EXPECT_TRUE(!cut || (!cut->devices && cut->cpus == machine.cpus)) << at;
  }
}

// Entries outlive an upgrade, for they last as long as their jobs: every later release must read this one.
constexpr std::string_view kClaimOfVersion1 =
    "nodeward-claim 1\nboot b\nlaunch 12ab\ncommand a.out\nmask 0-7\nmemory 512\nwithin claim.9\n"
    "task 0 0-3 0-1 0 localonly\ntask 4 4 - - none\ntask 6 6 - - none\n"
    "holder 0 70 900 41 42 3 17 5000\nholder 1 71 901 41 42 -1 0 0\n";

Claim sample_claim() { return parse_claim(kClaimOfVersion1).value_or(Claim{}); }

TEST(Claim, Version1ReadsWhole) {
  const Claim claim = sample_claim();
  EXPECT_EQ(parse_claim(to_text(claim)), claim);
  EXPECT_EQ(formatted("{} {} {} {} {} {}", claim.boot_id, claim.launch, claim.command, claim.mask.ranges(),
                      claim.memory_mb_per_task, join(claim.within, ",")),
            "b 12ab a.out 0-7 512 claim.9");
  EXPECT_EQ(claim.plan.at(0), (planner::TaskPlan{{0}, {0, 1, 2, 3}, {0, 1}, {0}, MemoryPolicy::localonly}));
  EXPECT_EQ(claim.holders.at(0), (Holder{0, {70, 900, 41, 42, 3, 17, 5000}}));
}

TEST(Claim, HoldsRunningAndUnstartedRanksWhileAnyRuns) {
  Claim claim = sample_claim();
  EXPECT_EQ(claim.held_cpus().ranges(), "0-1,4,6");
  claim.holders.at(0).is_alive = false;
  EXPECT_EQ(claim.held_cpus().ranges(), "4,6");
  claim.holders.at(0).is_asking = true;  // it died before it had its part
  EXPECT_EQ(claim.held_cpus().ranges(), "0-1,4,6");
  claim.holders.at(1).is_alive = false;
  EXPECT_EQ(claim.held_cpus().ranges(), "");
}

TEST(Claim, PassesOverABadHolderAndRefusesABadPlan) {
  const std::string text{kClaimOfVersion1};
  for (const char* line : {"later 1\nholder 2 7", "holder 3 70 1 1 1 -1 0 0\n", "holder 2 -1 1 1 1 -1 0 0\n",
                           "holder 2 70 1 1 1 3 0 0\n", "#older 2 70 1 1 1 -1 0 0 0 ?\n"}) {
    EXPECT_EQ(parse_claim(text + line), sample_claim()) << line;
  }
  EXPECT_EQ(parse_claim(text + "task 9999 1 - - none\n"), std::nullopt);
}

TEST(Claim, IsClosedOnlyIfNobodyHasJoinedFirst) {
  const std::string text{kClaimOfVersion1};
  const std::string late_rank = "\n" + to_text(Holder{2, {72}, true});
  EXPECT_EQ(parse_claim(text + closing_line(text.size()) + late_rank), std::nullopt);
  EXPECT_TRUE(parse_claim(text + late_rank + closing_line(text.size())).value_or(Claim{}).is_asking());
}

TEST(ProcessStat, SurvivesAnyNameAndKnowsAZombieFromALeaderlessProcess) {
  const auto stat = [](char state, int threads) {
    return collectors::parse_process_stat(
               formatted("7 (a) Z (b) {} 3 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 {} 0 555 0", state, threads))
        .value_or(collectors::ProcessStat{});
  };
  EXPECT_EQ(stat('S', 1).name, "a) Z (b");
  EXPECT_EQ(stat('S', 1).start_ticks, 555);
  EXPECT_FALSE(stat('S', 1).has_ended);
  EXPECT_TRUE(stat('Z', 1).has_ended);
  EXPECT_FALSE(stat('Z', 2).has_ended);
}

Launcher launcher_in(const std::vector<std::string>& variables, const std::vector<Ancestor>& ancestors = {}) {
  return must(detect_launcher(Environment{variables}, [&] { return ancestors; }))
      .value_or(Launcher{.name = "none"});
}

TEST(Launcher, ReadsSlurmsCountForThisNode) {
  const auto tasks = [](const std::string& node) {
    return launcher_in({"SLURM_LOCALID=0", "SLURM_STEP_TASKS_PER_NODE=2(x3),1,8(x2)", "SLURM_NODEID=" + node})
        .tasks;
  };
  EXPECT_THAT((std::vector{tasks("0"), tasks("2"), tasks("3"), tasks("5")}), ElementsAre(2, 2, 1, 8));
  EXPECT_THROW(tasks("6"), std::runtime_error);
  EXPECT_EQ(launcher_in({"SLURM_LOCALID=0", "LOCAL_RANK=0"}).name, "none");
}

TEST(Launcher, TakesTheInnermostAndSeesThroughAWrapperScript) {
  const std::vector<std::string> stale{"OMPI_COMM_WORLD_LOCAL_RANK=3", "OMPI_COMM_WORLD_LOCAL_SIZE=4"};
  std::vector<std::string> both = stale;
  both.insert(both.end(), {"MPI_LOCALRANKID=1", "MPI_LOCALNRANKS=2"});
  EXPECT_EQ(launcher_in(both).name, "Open MPI");
  const Launcher found =
      launcher_in(both, {{"script", Environment{both}}, {"proxy", Environment{stale}}, {"job", {}}});
  EXPECT_EQ(found.id, "Hydra proxy");
  EXPECT_EQ(found.rank, 1);
}

TEST(LsfJob, TakesThisHostsLinesAndSlots) {
  const planner::Plan plan =
      must(parse_affinity_file("n1.example.org 0,1 0 1\r\nn10 2\n\nn1 4,5 0,1 2\nn1 6", "n1"));
  ASSERT_EQ(plan.size(), 3);
  EXPECT_EQ(memory_text(plan[0]) + "; " + memory_text(plan[1]) + "; " + memory_text(plan[2]),
            "localonly 0; localprefer 0-1; -");
  EXPECT_THAT(error_of(parse_affinity_file("n2 1\nn1 0 0 7\n", "n1")),
              HasSubstr("line 2: memory policy `7`"));
  EXPECT_EQ(slots_on_host(Environment{{"LSB_MCPU_HOSTS=n1 4 n10 2 n1 1 "}}, "n1.example.org"), 5);
  EXPECT_EQ(slots_on_host(Environment{{"LSB_HOSTS=n2 n1 n1"}}, "n1"), 2);
  EXPECT_EQ(slots_on_host(Environment{{"LSB_MCPU_HOSTS=n2 4"}}, "n1"), std::nullopt);
}

TEST(OpenMp, ReplacesAnOuterWrappersValuesButNotTheUsers) {
  const planner::Machine machine = must(load_machine("core:4 pu:2"));
  Environment environment;
  export_openmp(environment, machine, {.allocated = {0, 1, 2, 3}}, resreq::Level::core,
                {.pins_threads = true});
  EXPECT_EQ(environment.get("OMP_NUM_THREADS") + " " + environment.get("OMP_PLACES"), "2 {0,1},{2,3}");
  environment.set("OMP_NUM_THREADS", "7");
  export_openmp(environment, machine, {.allocated = {2, 3}}, resreq::Level::thread, {.pins_threads = true});
  EXPECT_EQ(environment.get("OMP_NUM_THREADS") + " " + environment.get("OMP_PLACES"), "7 {2},{3}");
  export_openmp(environment, machine, {.allocated = {0, 1, 2, 3}}, resreq::Level::core,
                {.is_several_tasks = true, .pins_threads = true});
  EXPECT_EQ(environment.get("OMP_PLACES"), "{0,1,2,3}");
  export_openmp(environment, machine, {.allocated = {0, 1}}, resreq::Level::core, {});
  EXPECT_EQ(environment.find("OMP_PLACES"), std::nullopt);
}

TEST(Audit, CountsOnlyPrivatePages) {
  const auto kib = private_kib_by_node(
      "55 bind:0 file=/bin/x mapped=9 N1=9 kernelpagesize_kB=4\n56 bind:0 file=/bin/x anon=1 mapped=3 N0=1 "
      "N1=2 kernelpagesize_kB=4\n"
      "57 prefer (many):0-1 heap anon=5 dirty=5 N0=3 N1=2 kernelpagesize_kB=4\n58 bind:0 huge anon=1 N0=1 "
      "kernelpagesize_kB=2048\n");
  EXPECT_EQ(kib, (std::map<int, std::uint64_t>{{0, 2060}, {1, 8}}));
}

}  // namespace
}  // namespace nodeward::bind
