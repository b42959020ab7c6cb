// How the set-up planner is used: find the installation, plan, and only then make the changes.
#include "agent/ops/setup/setup.hpp"

#include "agent/base/files.hpp"
#include "tests/support/support.hpp"

namespace nodeward::setup {
namespace {

constexpr std::string_view kShared =
    "Begin Resource\n"
    "RESOURCENAME TYPE    INTERVAL INCREASING DESCRIPTION\n"
    "lic          Numeric 30       N          (Licences)\n"
    "End Resource\n";

class SetupPlanner : public testing::Test {
 protected:
  SetupPlanner() {
    files_.write("lsf.conf", "LSF_SERVERDIR=" + files_.path("etc") + "\n");
    files_.write("lsf.shared", std::string{kShared});
    files_.write("lsf.cluster.hpc",
                 "Begin Host\nHOSTNAME model type server RESOURCES\nn1 ! ! 1 ()\nEnd Host\n");
    files_.write("etc/lim", "");
  }

  [[nodiscard]] SetupPlan plan() const {
    const site::Installation site = must(site::find_installation(
        {.conf_directory = files_.root(), .scheduler = settings::SchedulerKind::ibm_lsf}, {}));
    return must(plan_setup(site, {.indices = {elim::find_index("diskut")}}));
  }

  TempTree files_;
};

TEST_F(SetupPlanner, PlansTheElimAndTwoEditsButWritesNothing) {
  const SetupPlan planned = plan();
  std::vector<std::string> paths;
  paths.reserve(planned.changes.size());
  for (const Change& change : planned.changes) paths.push_back(change.path);
  EXPECT_THAT(paths, ElementsAre(files_.path("etc/elim.disk"), files_.path("lsf.shared"),
                                 files_.path("lsf.cluster.hpc")));
  EXPECT_THAT(planned.changes.at(1).shown, HasSubstr("\n+diskut "));
  EXPECT_EQ(planned.restart_commands.front(), "lsadmin reconfig");
  EXPECT_EQ(must(read_file(files_.path("lsf.shared"))), kShared);
}

TEST_F(SetupPlanner, HasNothingToDoOnceItsChangesAreMade) {
  must(make_changes(plan().changes, files_.path("backup")));
  EXPECT_THAT(plan().changes, IsEmpty());
  EXPECT_THAT(plan().restart_commands, IsEmpty());
}

TEST(FileEdit, ANewLineEndsAsItsNeighbourDoes) {
  FileEdit edit = FileEdit::of("a\r\nc\r\n");
  edit.insert_before(2, "b");
  EXPECT_EQ(edit.bytes(), "a\r\nb\r\nc\r\n");
}

}  // namespace
}  // namespace nodeward::setup
