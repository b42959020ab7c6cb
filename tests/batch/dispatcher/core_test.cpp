// How the dispatcher's core is used: apply an event, call schedule(), and read the outbox.
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/commands.hpp"
#include "agent/batch/dispatcher/events.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/views.hpp"
#include "agent/lsf/config/load.hpp"
#include "tests/support/support.hpp"

namespace nodeward::dispatcher {
namespace {

using protocol::JobStatus;

class DispatcherCore : public testing::Test {
 protected:
  // A host with one CPU, and so one slot.
  void join(const std::string& host, std::string boot_id = "first") {
    on_host_joined(core_, {.host = host, .facts = {.boot_id = std::move(boot_id), .allowed_cpus = {0}}});
    schedule(core_);
  }

  Result<JobId> submit(protocol::JobSpec spec = {}) {
    spec.submit_directory = "/";
    PreparedJob job = NW_TRY(prepare(core_, owner_, std::move(spec)));
    const JobId id{job.submission.number};
    admit(core_, std::move(job));  // the daemon saves the submission first
    schedule(core_);
    return id;
  }

  void finish(const JobId& id, int exit_code) {
    const Job& job = *core_.jobs.find(id);
    on_run_report(core_, std::string{job.shares.front().host},
                  {.run = {id, job.started}, .end = protocol::RunEnd{.exit_code = exit_code}});
    schedule(core_);
  }

  // "JOB on HOST" for each Start in the outbox, which is emptied.
  std::vector<std::string> starts() {
    std::vector<std::string> found;
    for (const AgentMessage& sent : std::exchange(core_.outbox, {})) {
      if (const auto* start = std::get_if<protocol::Start>(&sent.message))
        found.push_back(formatted("{} on {}", start->submission.number, sent.host));
    }
    return found;
  }

  [[nodiscard]] JobStatus status_of(const JobId& id) const { return core_.status_of(*core_.jobs.find(id)); }

  protocol::Caller owner_{{.uid = 1000, .name = "user"}, "a"};
  Core core_{{.host = "a", .owner = 1000}, config::default_cluster(), {}, {}};
};

TEST_F(DispatcherCore, StartsTheNextJobWhenASlotIsFree) {
  join("a");
  const JobId first = must(submit());
  const JobId second = must(submit());
  EXPECT_THAT(starts(), ElementsAre("1 on a"));
  EXPECT_EQ(status_of(second), JobStatus::pending);

  finish(first, 3);
  EXPECT_EQ(status_of(first), JobStatus::exited);
  EXPECT_THAT(starts(), ElementsAre("2 on a"));
}

TEST_F(DispatcherCore, SendsAStartAgainThatABrokenLinkLost) {
  join("a");
  const JobId job = must(submit());
  starts();
  on_host_lost(core_, "a");
  EXPECT_EQ(status_of(job), JobStatus::out_of_reach);
  join("a");
  EXPECT_THAT(starts(), ElementsAre("1 on a"));
}

TEST_F(DispatcherCore, NeverStartsAJobAgainAfterItsHostRebooted) {
  join("a");
  const JobId job = must(submit());
  starts();
  on_host_lost(core_, "a");
  join("a", "second");
  EXPECT_THAT(starts(), IsEmpty());
  EXPECT_EQ(status_of(job), JobStatus::exited);
}

}  // namespace
}  // namespace nodeward::dispatcher
