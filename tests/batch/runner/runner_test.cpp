// How the runner turns the dispatcher's Start into a command, and keeps it in the spool.
#include "agent/base/environment.hpp"
#include "agent/batch/runner/job_setup.hpp"
#include "tests/support/support.hpp"

namespace nodeward::runner {
namespace {

// Job 12, with two slots on host a and one on b.
protocol::Start start_of(protocol::Payload payload) {
  return {.control = {.run = {.job = {12}}},
          .host = "a",
          .submission = {.number = 12, .spec = {.queue = "normal", .submit_directory = "/work"}},
          .payload = std::move(payload),
          .shares = {{"a", 2}, {"b", 1}}};
}

RunSpec spec_of(protocol::Start start) { return set_up(std::move(start), Spool{"/spool"}, {}).run_spec; }

TEST(JobSetup, GivesTheJobItsOwnVariablesAndNotItsSubmitters) {
  const RunSpec spec =
      spec_of(start_of({.text = "true", .environment = {"A=1", "LSB_JOBID=3", "LSB_JOBINDEX_END=9"}}));
  const Environment environment{spec.start.payload.environment};
  EXPECT_EQ(environment.get("A"), "1");
  EXPECT_EQ(environment.get("LSB_JOBID"), "12");
  EXPECT_EQ(environment.get("LSB_MCPU_HOSTS"), "a 2 b 1");
  EXPECT_EQ(environment.get("LSB_JOBINDEX_END"), "");
}

TEST(JobSetup, ReplacesTheShellOnlyForASingleProgram) {
  EXPECT_EQ(spec_of(start_of({.text = "./run 'a;b'"})).command, "exec ./run 'a;b'");
  EXPECT_THAT(spec_of(start_of({.text = "cd d && ./run"})).command, testing::StartsWith("cd d && ./run\n"));
}

TEST(JobSetup, HandsAScriptToItsInterpreter) {
  const JobSetup setup =
      set_up(start_of({.text = "#!/bin/bash -e\ntrue", .is_script = true}), Spool{"/spool"}, {});
  const auto& [path, text] = setup.files.back();
  EXPECT_EQ(text, "#!/bin/bash -e\ntrue\n");
  EXPECT_EQ(setup.run_spec.command, "exec /bin/bash -e " + path);
}

TEST(Spool, HoldsARunForTheNextAgent) {
  const TempTree files;
  const Spool spool{files.root()};
  const std::string id = must(spool.prepare());
  const RunKey key{.run = {.job = {12}}};
  must(spool.write(key, spec_of(start_of({.text = "true"}))));
  must(spool.write(key, RunProgress{.shepherd = 42}));

  const Spool reopened{files.root()};
  EXPECT_EQ(must(reopened.prepare()), id);
  EXPECT_THAT(must(reopened.list()), ElementsAre(key));
  EXPECT_EQ(must(reopened.read_progress(key)).shepherd, 42);
  reopened.remove(key);
  EXPECT_THAT(must(reopened.list()), IsEmpty());
}

}  // namespace
}  // namespace nodeward::runner
