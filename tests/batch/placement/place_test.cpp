// What the dispatcher asks of placement and `nodeward place` cannot: holds, host choices, any load.
#include "agent/batch/placement/place.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "tests/support/support.hpp"

namespace nodeward::placement {
namespace {

constexpr std::string_view kThreeHosts = R"json({
  "hosts": [
    {"name": "a", "slots": 4, "free": 2, "load": {"diskut": 52.5, "mem": 3000}, "pools": [0],
     "reserved": {"diskut": 10, "mem": 500}, "promised_mb": 2000,
     "resources": {"maxmem": 4000, "type": "X", "model": "old", "fast": true},
     "topology": "pack:2 [numa(memory=2GB)] core:2 pu:1", "busy": "0", "claimed": [1], "distribute": "pack"},
    {"name": "b", "free": 4, "load": {"mem": 8000}, "pools": [0],
     "resources": {"maxmem": 8000, "type": "Y", "model": "new"},
     "topology": "pack:2 [numa(memory=2GB)] core:2 pu:1", "node_mb": {"0": 100}, "allowed_cpus": "0-2"},
    {"name": "c", "slots": 8, "free": 0, "status": "closed_Adm", "resources": {"maxmem": 1000, "type": "Y"}}],
  "compute_unit_types": ["enclosure", "rack!"],
  "compute_units": [{"name": "e1", "members": ["a"]}, {"name": "e2", "members": ["b"]},
                    {"name": "r1", "type": "rack", "members": ["e1", "e2"]}],
  "declared_resources": [{"name": "lic", "shared": true}],
  "pools": [{"resource": "lic", "value": 5, "reserved": 2}]})json";

class Placing : public testing::Test {
 protected:
  Request& ask(int slots, const std::string& text = "") {
    request = {slots, slots, must(resreq::parse_requirement({&text, 1}))};
    return request;
  }

  // "a:2 b:1", or the first obstacle's first detail.
  [[nodiscard]] std::string where() const {
    must(check(snapshot, request));
    const auto placement = place(snapshot, request);
    if (!placement) return explain(snapshot, request).at(0).details.at(0);
    std::vector<std::string> shares;
    for (const HostShare& share : placement->shares)
      shares.push_back(formatted("{}:{}", snapshot.hosts[share.host].name, share.slots));
    return join(shares, " ");
  }

  std::string held(int slots, const std::string& text) {
    std::vector<std::string> holds;
    const Placement placement = place(snapshot, ask(slots, text)).value();
    for (const ReservedAmount& reservation : placement.reservations) {
      holds.push_back(formatted("{}:{}={}{}{}", snapshot.hosts[reservation.host].name,
                                snapshot.resources[reservation.resource].name, reservation.amount,
                                reservation.duration ? formatted("/{}s", reservation.duration->count()) : "",
                                reservation.decays ? "/decays" : ""));
    }
    return join(holds, " ");
  }

  bool could_ever_run(int slots, const std::string& text) {
    ask(slots, text).assumes_any_load = true;
    return place(snapshot, request).has_value();
  }

  Snapshot snapshot = must(protocol::parse_snapshot(kThreeHosts, bind::load_machine));
  Request request;
};

TEST_F(Placing, HoldsByJobHostOrTask) {
  EXPECT_EQ(held(5, "rusage[mem=100:lic=1]"), "a:mem=100 b:mem=100 a:lic=1");
  EXPECT_EQ(held(5, "rusage[mem=100/task:lic=1/host]"), "a:mem=200 b:mem=300 a:lic=1 b:lic=1");
  EXPECT_EQ(held(5, "rusage[mem=1GB/job]"), "a:mem=1024");
  EXPECT_EQ(held(1, "rusage[lic=6 || mem=1]"), "a:mem=1");
  snapshot.reserves_per_task = true;
  snapshot.size_unit = 'G';
  EXPECT_EQ(held(2, "rusage[mem=0.5:diskut=10]"), "a:mem=1024 a:diskut=20");
}

TEST_F(Placing, HoldsWithDurationAndDecay) {
  EXPECT_EQ(held(1, "rusage[mem=1:lic=1:duration=2:decay=1, diskut=5:decay=1]"),
            "a:mem=1/120s/decays a:lic=1 a:diskut=5");
}

TEST_F(Placing, KeepsReservedMemoryUnderMaxmem) {
  ask(1, "select[hname==a] rusage[mem=2500]");
  EXPECT_EQ(where(), "a: 2000MB of maxmem is not reserved, needs 2500MB");
}

TEST_F(Placing, SharesAPoolAmongHosts) {
  ask(1, "rusage[lic=1/task]").max_slots = 6;
  EXPECT_EQ(where(), "a:2 b:3");
  ask(6, "rusage[lic=1/task]");
  EXPECT_EQ(explain(snapshot, request).back().summary,
            "Job's requirements for reserving resource (lic) not satisfied");
}

TEST_F(Placing, SpendsLicencesByHostOnTheLargest) {
  ask(4, "rusage[lic=3/host]");
  EXPECT_EQ(where(), "b:4");
  ask(4, "rusage[lic=3/host] cu[pref=config]");
  EXPECT_EQ(where(), "b:4");
}

TEST_F(Placing, PutsPreferenceAndTheFirstHostBeforeOrder) {
  ask(5, "order[mem]");
  EXPECT_EQ(where(), "b:4 a:1");
  request.choices = {{true, 1}, {true, 0}, {}};
  EXPECT_EQ(where(), "a:2 b:3");
  request.choices[1].is_first = true;
  EXPECT_EQ(where(), "b:4 a:1");
  request.choices = {{true}, {true}, {true, 0, true}};
  EXPECT_EQ(explain(snapshot, request).back().summary, "Job's first execution host is not available");

  ask(2, "cu[type=enclosure:pref=minavail]").choices = {{true, 0}, {true, 1}, {}};
  EXPECT_EQ(where(), "b:2");
}

TEST_F(Placing, TakesFixedHostsAsGiven) {
  ask(3).fixed = {{1, 1}, {0, 2}};
  EXPECT_EQ(where(), "b:1 a:2");
  ask(4).fixed = {{1, 1}, {0, 3}};
  EXPECT_EQ(where(), "a: 2 slots free, needs 3");
}

TEST_F(Placing, KeepsExclusiveJobsFromOthers) {
  ask(1).is_exclusive = true;
  EXPECT_EQ(where(), "b:1");
  EXPECT_THAT(place(snapshot, ask(1, "cu[type=enclosure:excl]")).value().exclusive_units, ElementsAre(1));
  ask(1, "cu[excl]");
  EXPECT_EQ(where(), "a: r1 has other jobs");
}

TEST_F(Placing, ReadsLocalAsTheSubmittingHost) {
  ask(1, "type==local").submitted_from = 2;
  EXPECT_EQ(where(), "b:1");
}

TEST_F(Placing, AvoidsClaimedCoresButDoesNotWaitForThem) {
  const auto cpus = [&](const std::string& text) {
    return union_of(place(snapshot, ask(1, text)).value().shares.at(0).tasks).allocated.ranges();
  };
  EXPECT_EQ(cpus("select[fast] affinity[core]"), "2");
  EXPECT_EQ(cpus("select[fast] affinity[core(3)]"), "1-3");
}

TEST_F(Placing, SaysWhetherAJobCouldEverRun) {
  for (const char* text : {"diskut < 1 && !(r1m > 0)", "mem >= 8000", "slots == 8", "status == ok",
                           "lic == 7", "rusage[lic=7:mem=8000]", "cu[excl]", "affinity[core(4)]"})
    EXPECT_TRUE(could_ever_run(1, text)) << text;
  for (const char* text : {"mem > 8000", "mem / 2 > maxmem", "slots > 8", "type == Z", "ut < 1 && ncpus > 0",
                           "rusage[mem=8001]", "rusage[lic=8]", "affinity[core(5)]"})
    EXPECT_FALSE(could_ever_run(1, text)) << text;
  EXPECT_TRUE(could_ever_run(16, ""));
  EXPECT_FALSE(could_ever_run(17, ""));
  EXPECT_FALSE(could_ever_run(9, "span[hosts=1]"));
  EXPECT_FALSE(could_ever_run(1, "mem > 9000"));
  EXPECT_EQ(where(), "a: mem is at most 4000MB, needs > 9000MB");
}

TEST_F(Placing, RoundTripsASnapshot) {
  snapshot.size_unit = 'G';
  snapshot.reserves_per_task = true;
  const std::string text = protocol::to_json(snapshot);
  const Snapshot again = must(protocol::parse_snapshot(text));
  EXPECT_EQ(protocol::to_json(again), text);
  EXPECT_EQ(text.find("\"cpus\""), text.rfind("\"cpus\"")) << "one machine for two hosts";
  EXPECT_TRUE(again.size_unit == 'G' && again.reserves_per_task && again.default_unit_level == 1);
  EXPECT_EQ(again.pools.at(0).level.measured, 7);
  EXPECT_EQ(again.units.at(1).parent, 2U);
  for (std::size_t i = 0; i < 2; ++i) {
    const Host& before = snapshot.hosts[i];
    const Host& after = again.hosts[i];
    const auto fields = [](const Host& host) {
      const planner::HostState& state = host.cores->state;
      return std::tie(host.has_jobs, host.promised_mb, host.texts, host.pools, host.unit,
                      host.cores->machine->cpus, host.cores->machine->socket_ids,
                      host.cores->machine->domains, host.cores->machine->nodes, host.cores->claimed,
                      state.busy_cpus, state.allowed_cpus, state.available_mb, state.between_jobs,
                      host.levels[config::kMem].measured, host.levels[config::kMem].reserved);
    };
    EXPECT_TRUE(fields(before) == fields(after)) << before.name;
  }
  EXPECT_THAT(error_of(protocol::parse_snapshot(kThreeHosts)),
              HasSubstr("hosts[0]: topology: only `nodeward place`"));
}

}  // namespace
}  // namespace nodeward::placement
