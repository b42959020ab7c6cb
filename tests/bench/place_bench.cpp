// One placement, on seeded clusters of 20 hosts an enclosure and 10 enclosures a rack, and on one host.
#include <benchmark/benchmark.h>

#include <random>

#include "agent/batch/placement/place.hpp"

namespace nodeward::placement {
namespace {

constexpr std::size_t kHostsPerEnclosure = 20;
constexpr std::size_t kEnclosuresPerRack = 10;
constexpr int kSlotsPerHost = 32;
constexpr std::size_t kDiskut = config::kBuiltInCount;

Snapshot seeded_cluster(std::size_t hosts) {
  Snapshot snapshot{.resources = config::built_in_resources(), .unit_types = {"enclosure", "rack"}};
  snapshot.resources.push_back({.name = "diskut", .is_dynamic = true});
  const std::size_t enclosures = (hosts + kHostsPerEnclosure - 1) / kHostsPerEnclosure;
  for (std::size_t i = 0; i < enclosures; ++i)
    snapshot.units.push_back({formatted("e{}", i), 0, enclosures + i / kEnclosuresPerRack});
  for (std::size_t i = 0; i * kEnclosuresPerRack < enclosures; ++i)
    snapshot.units.push_back({formatted("r{}", i), 1});

  std::mt19937 random{1};
  const auto up_to = [&](int maximum) { return std::uniform_int_distribution{0, maximum}(random); };
  for (std::size_t i = 0; i < hosts; ++i) {
    Host& host = snapshot.hosts.emplace_back(Host{.name = formatted("node{}", i), .slots = kSlotsPerHost});
    host.free = i == 0 ? kSlotsPerHost : up_to(kSlotsPerHost);
    host.unit = i / kHostsPerEnclosure;
    host.levels.resize(snapshot.resources.size(), {1});
    host.texts.resize(snapshot.resources.size());
    host.levels[config::kMaxmem] = {64'000};
    host.levels[config::kMem] = {i == 0 ? 64'000 : up_to(64'000)};
    host.levels[kDiskut] = {i == 0 ? 0 : up_to(10'000) / 100.0};
  }
  return snapshot;
}

void place_once(benchmark::State& state, std::size_t hosts, int slots, const std::string& text) {
  const Snapshot snapshot = seeded_cluster(hosts);
  const auto requirement = resreq::parse_requirement({&text, 1});
  if (!requirement) return state.SkipWithError("cannot parse the request");
  const Request request{slots, slots, *requirement};
  while (state.KeepRunning()) {
    if (!place(snapshot, request)) state.SkipWithError("the job does not fit");
  }
}

void register_placements() {
  const std::string common = "select[diskut < 80 && mem > 4000] order[diskut:mem] ";
  benchmark::RegisterBenchmark("1/plain", place_once, 1, 1, "");
  benchmark::RegisterBenchmark("1/select, order, rusage", place_once, 1, 1, common + "rusage[mem=100]");
  for (const std::string policy :
       {"", "pref=config", "pref=minavail", "pref=maxavail", "balance", "pref=compact"}) {
    for (const std::size_t hosts : {1'000U, 10'000U}) {
      benchmark::RegisterBenchmark(formatted("{}/{}", hosts, policy.empty() ? "no cu" : policy).c_str(),
                                   place_once, hosts, 4096,
                                   policy.empty() ? common : formatted("{}cu[{}]", common, policy));
    }
  }
}

}  // namespace
}  // namespace nodeward::placement

int main(int argc, char** argv) {
  nodeward::placement::register_placements();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
