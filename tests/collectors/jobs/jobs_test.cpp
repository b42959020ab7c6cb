#include <numeric>

#include "collectors/jobs/monitor.hpp"
#include "tests/support/properties.hpp"

namespace nodeward::jobs {
namespace {

using namespace std::chrono_literals;

TEST(JobNames, EachSchedulersCgroupNamesItsJob) {
  const std::map<std::string_view, std::string_view> jobs{
      {"7:freezer:/lsf/prod/job.812.4001.1767000000/tsk.1\n1:name=systemd:/system.slice/lsfd.service", "812"},
      {"3:memory:/slurm_n1/uid_1000/job_77/step_0/task_1", "77"},
      {"0::/system.slice/slurmstepd.scope/job_77/step_batch/user/task_0", "77"},
      {"0::/system.slice/nodeward-jobs.scope/job.812.3.1767000000", "812[3]"},
      {"0::/user.slice/user-1000.slice/slurm/job_5", ""},
      {"0::/system.slice/job.service", ""}};
  for (const auto& [cgroups, job] : jobs) EXPECT_EQ(job_in_cgroups(cgroups).id, job) << cgroups;
  EXPECT_EQ(job_in_cgroups("0::/slurmstepd.scope/job_7/step_0").cgroup, "/slurmstepd.scope/job_7");
}

class CapturedJobs : public testing::Test {
 protected:
  void add(pid_t pid, pid_t parent, const std::string& variables, const std::string& cgroup = "/",
           uid_t user = 1000, int start = 5) const {
    const std::string folder = formatted("proc/{}/", pid);
    node_.write(folder + "stat", formatted("{0} (a\nb) S {1} {0} {0} 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 {2} 0 0",
                                           pid, parent, start));
    node_.write(folder + "status", formatted("Uid:\t{0}\t{0}\n", user));
    node_.write(folder + "environ", variables);
    node_.write(folder + "cgroup", "0::" + cgroup);
  }

  TempTree node_;
};

TEST_F(CapturedJobs, TheTopmostAncestorNamesTheJob) {
  add(1, 0, "");
  add(30, 1, "LSB_JOBID=7");
  add(20, 30, "LSB_JOBID=8");
  JobTable table{node_.root()};
  add(21, 20, "");
  table.refresh();
  ASSERT_EQ(table.jobs().size(), 1);
  EXPECT_THAT(table.jobs().at("7").processes, testing::UnorderedElementsAre(20, 21, 30));
  EXPECT_EQ(table.jobs().at("7").owner, 1000);
  EXPECT_EQ(table.find(21)->stat.name, "a\nb");

  // Another process has got the same pid.
  add(21, 1, "", "/", 1000, 6);
  table.refresh();
  EXPECT_EQ(table.phrase_for(21), "");
  EXPECT_EQ(table.phrase_for(20), " in job 7");
}

TEST_F(CapturedJobs, ASlurmCgroupWithAnOpaqueNameGetsItsNumberFromTheVariables) {
  const std::string job = "/system.slice/n1_slurmstepd.scope/s5K1KKYAYG5D00";
  add(10, 0, "", job + "/step_0/slurm", 0);
  add(11, 10, "SLURM_JOB_ID=77", job + "/step_0/user/task_0");
  add(12, 0, "", "/system.slice/n1_slurmstepd.scope/system", 0);
  const JobTable table{node_.root()};
  EXPECT_THAT(table.jobs().at("77").processes, testing::UnorderedElementsAre(10, 11));
  EXPECT_THAT(table.jobs().at("77").cgroups, ElementsAre(job));
  EXPECT_EQ(table.jobs().at("77").owner, 1000);
}

TEST(Tracer, FindsAFieldWhereverTheKernelPutsIt) {
  constexpr std::string_view kFormat =
      "format:\n\tfield:unsigned int nr_sector;\toffset:24;\tsize:4;\tsigned:0;\n"
      "\tfield:sector_t sector;\toffset:16;\tsize:8;\tsigned:0;\n\tfield:char "
      "rwbs[8];\toffset:32;\tsize:8;\n";
  EXPECT_EQ(field_offset(kFormat, "sector"), 16U);
  EXPECT_EQ(field_offset(kFormat, "rwbs"), 32U);
  EXPECT_EQ(field_offset(kFormat, "dev"), std::nullopt);
}

TEST(Estimate, ReadsIoStatWithLinesThatHaveNoKeys) {
  const CountsByDevice all = parse_io_stat("8:0 rbytes=4096 wbytes=8192 rios=1 wios=2 cost.usage=7\n253:1\n");
  EXPECT_EQ(all.at({8, 0}).bytes, 12288);
  EXPECT_EQ(all.at({8, 0}).requests, 3);
  EXPECT_EQ(all.at({253, 1}).requests, 0);
}

RC_GTEST_PROP(Estimate, SharesNeverExceedTheDisk,
              (const std::vector<std::pair<std::uint16_t, unsigned>>& jobs)) {
  collectors::Device disk;
  collectors::DiskFigures& figures = disk.figures.emplace();
  figures.busy_percent = 60;
  figures.requests_per_second = *rc::gen::inRange(0, 1000);
  std::vector<Counts> parts;
  for (const auto& [requests, bytes] : jobs) parts.push_back({1.0 * requests, 1.0 * bytes});
  const std::vector<double> shares = estimate_busy_percents(disk, 1s, parts);
  RC_ASSERT(std::ranges::all_of(shares, [](double share) { return share >= 0; }));
  RC_ASSERT(std::accumulate(shares.begin(), shares.end(), 0.0) < 60.001);
}

TEST(DirtyPages, AWriterPaysOnceAndOnlyOnItsOwnDisks) {
  constexpr DeviceNumber kFirst{8, 0}, kSecond{8, 16};
  DirtyPages pages;
  pages.add({"1"}, 300, {kFirst});
  pages.add({"2"}, 100, {kFirst});
  auto shares = pages.settle({{kFirst, 800}, {kSecond, 50}}, 1s);
  EXPECT_EQ(shares[kFirst], (std::map<Party, double>{{{"1"}, 0.375}, {{"2"}, 0.125}}));
  EXPECT_TRUE(shares[kSecond].empty());
  EXPECT_TRUE(pages.settle({{kFirst, 800}}, 1s)[kFirst].empty());
}

}  // namespace
}  // namespace nodeward::jobs
